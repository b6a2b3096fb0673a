"""The `notify` output: messages to phones, chats and mailboxes, through Apprise."""
