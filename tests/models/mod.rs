//! Judges and the tool loop, against loopback servers that follow the documented model APIs.

mod api;
mod blind;
mod calibrate;
mod clients;
mod judges;
mod kept_answers;
mod llm_stage;
mod protocols;
mod tool_loop;
mod tool_writes;
mod verifiers;
