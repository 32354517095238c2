"""Messages to and from a model, and how a reply is read."""
