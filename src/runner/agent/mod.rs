//! Giving an item to an agent.
