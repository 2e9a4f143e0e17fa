"""What protects a site: its own policy, masks, noise, and the ledger of what it has released."""
