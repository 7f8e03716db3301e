//! End-to-end tests, through the command and the facade.

mod proving;
