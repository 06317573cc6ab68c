"""Remote executors: both ends of the connection, and the messages between them."""
