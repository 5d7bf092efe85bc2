//! What exercising does besides finding faults.
