"""Bits that say what a request holds, so that a rule over the whole conversation runs only when it could fire."""

(
    FAULT,  # a message breaks a rule by itself
    BLANK,  # a message has no content, or only whitespace
    SYSTEM_ROLE,
    CLIENT_TOOLS,
    OUT_OF_STEP,  # results are not simply the next message's answer to each call
    RUNNING,
    TOOLSET,
    PROGRAMMATIC,
    SERVER_TOOLS,
    TOOL_REFERENCE,
    THINKING,
    BINDS_THINKING,
    MANY_THOUGHTS,  # several thinking blocks in one message
    COMPACTION,
    ASKS_COMPACTION,
    MEDIA,
    CITABLE,
    CACHE,
    CACHE_HOUR,
    NO_MESSAGES,
    OPEN_ENDED,  # the last message is not the user's
    LARGE,  # more bytes than the model has room for tokens
    SETTINGS,  # more than a bare list of messages is being judged
) = (1 << bit for bit in range(23))
