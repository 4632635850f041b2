//! What the API answers, and the requests that have no place in a file.
