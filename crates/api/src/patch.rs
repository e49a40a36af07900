//! Typed JSON merge patches (RFC 7386).
//!
//! A field of type `Option<T>` is left unchanged by `None`. A field of type `Option<Option<T>>`,
//! and an entry of a [`MapPatch`], is removed by the inner `None`.

mod fleet;
mod gameserver;
mod generic;

pub use fleet::{AutoscalerPatch, FleetPatch, FleetSpecPatch, SetPatch, SetSettings, SetSpecPatch};
pub use gameserver::{
    GameServerPatch, GameServerSpecPatch, GameServerStatusPatch, ListsPatch, PlayersPatch,
};
pub use generic::{MapPatch, MergePatch, MetadataPatch, Patch, Patchable, Replacement, diff_maps};
