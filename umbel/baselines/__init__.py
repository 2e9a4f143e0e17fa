"""What umbel is compared with: strategies that train over rounds, and learners that do not federate."""
