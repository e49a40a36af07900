//! Conversions between the resource's enums and their protobuf counterparts.

use std::fmt;

use dromos_api::allocation::SelectorState;
use dromos_api::{FieldErrors, Operator, PriorityKind, PriorityOrder, Scheduling};
use dromos_proto::allocation::allocation_request::SchedulingStrategy;
use dromos_proto::allocation::game_server_selector::GameServerState;
use dromos_proto::allocation::{label_match_expressions, priority};

/// An enum of the resource that has a protobuf counterpart.
pub trait ProtoEnum: Sized {
    type Proto: TryFrom<i32> + Into<i32> + Default;

    fn from_proto(proto: Self::Proto) -> Self;
    fn into_proto(self) -> Self::Proto;
}

/// For an unknown `number`, it adds an error for `field` and returns the enum's default.
pub fn decode_enum<T: ProtoEnum>(
    number: i32,
    field: fmt::Arguments,
    errors: &mut FieldErrors,
) -> T {
    let Ok(proto) = T::Proto::try_from(number) else {
        errors.invalid(field, number, "is not a value of the enum");
        return T::from_proto(T::Proto::default());
    };
    T::from_proto(proto)
}

pub fn encode_enum(value: impl ProtoEnum) -> i32 {
    value.into_proto().into()
}

/// Implements [`ProtoEnum`] for two enums whose variants have the same names.
macro_rules! impl_proto_enum {
    ($resource:ty, $proto:ty, [$($variant:ident),+]) => {
        impl ProtoEnum for $resource {
            type Proto = $proto;

            fn from_proto(proto: Self::Proto) -> Self {
                match proto {
                    $(Self::Proto::$variant => Self::$variant,)+
                }
            }

            fn into_proto(self) -> Self::Proto {
                match self {
                    $(Self::$variant => Self::Proto::$variant,)+
                }
            }
        }
    };
}

impl_proto_enum!(Scheduling, SchedulingStrategy, [Packed, Distributed]);
impl_proto_enum!(SelectorState, GameServerState, [Ready, Allocated]);
impl_proto_enum!(PriorityKind, priority::Type, [Counter, List]);
impl_proto_enum!(PriorityOrder, priority::Order, [Ascending, Descending]);
impl_proto_enum!(
    Operator,
    label_match_expressions::Operator,
    [In, NotIn, Exists, DoesNotExist]
);
