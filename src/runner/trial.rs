//! One run of a trial: reset the sandbox, run the task, and read the stored state.
