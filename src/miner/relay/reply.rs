//! What a relay's method returns, and the errors that several methods share.

use crate::miner::protocol::{self, RpcError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

/// The JSON of a method's result, or its error.
pub(super) type Reply = Result<Box<RawValue>, RpcError>;

pub(super) fn invalid_address(cause: impl ToString) -> RpcError {
    RpcError {
        data: protocol::INVALID_ADDRESS.into(),
        ..error(protocol::REFUSED, cause)
    }
}

pub(super) fn error(code: i64, message: impl ToString) -> RpcError {
    RpcError {
        code,
        message: message.to_string(),
        data: Value::Null,
    }
}

/// The error that tells a rig to try again. `cause` must read on from "the relay".
pub(super) fn later(cause: &str) -> RpcError {
    error(protocol::TRY_AGAIN, format!("the relay {cause}"))
}

/// Reads a request's `params` as a method's arguments.
pub(super) fn arguments<T: DeserializeOwned>(params: &str) -> Result<T, RpcError> {
    serde_json::from_str(params).map_err(|cause| error(protocol::INVALID_PARAMETERS, cause))
}
