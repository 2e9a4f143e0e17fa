"""A Flower grid that calls a ClientApp in this process."""


class DirectGrid:
    def __init__(self, app, contexts):
        self.app, self.contexts = app, contexts

    def get_node_ids(self):
        return list(self.contexts)

    def push_messages(self, messages):
        self.replies = []
        for number, message in enumerate(messages):
            message.metadata.__dict__["_message_id"] = str(number)
            self.replies.append(self.app(message, self.contexts[message.metadata.dst_node_id]))
        return [reply.metadata.reply_to_message_id for reply in self.replies]

    def pull_messages(self, reply_to_message_ids):
        replies, self.replies = self.replies, []
        return replies
