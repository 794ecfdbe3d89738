//! The verification table, tiers, monitors and trials, and the tasks that check a deploy.

mod agents;
mod audit;
mod deploy_smoke;
mod monitors;
mod publish;
mod refused;
mod table;
mod tiers;
mod trial;
