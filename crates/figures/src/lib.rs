//! Finds the figures in a text, and the sources that they came from.
