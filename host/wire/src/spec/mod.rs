//! What a scenario file says, and the requests that have the shape of its parts.
