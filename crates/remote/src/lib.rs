//! Speaks to remote agents and webhook receivers.
