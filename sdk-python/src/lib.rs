//! `dromos._native`: the Rust SDK as [`Call`](call::Call)s, which the Python package waits for or
//! awaits.

mod allocator;
mod call;
mod client;
mod converting_calls;
mod errors;
mod generated_calls;
mod messages;
mod process;
mod watch;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<allocator::Allocator>()?;
    module.add_class::<call::Call>()?;
    module.add_class::<call::CallHandle>()?;
    module.add_class::<generated_calls::Calls>()?;
    module.add_class::<client::Client>()?;
    module.add_class::<converting_calls::ConvertingCalls>()?;
    module.add_class::<watch::UpdateStream>()?;
    module.add_function(wrap_pyfunction!(process::stop_callbacks, module)?)?;
    Ok(())
}
