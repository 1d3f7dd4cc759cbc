//! What the server and its worker say to each other.
