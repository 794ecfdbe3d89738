//! The order of items, the limit on concurrency, and each host's rate limit.

mod host_limiter;
mod lanes;
mod remote_permit;
mod slot;

pub use self::host_limiter::{HostLimiter, HostPermit};
pub use self::remote_permit::{ActivityKind, PermitRequest, PermitSource};
pub use self::slot::{Scheduler, Slot, Stopping};
