//! HiGHS's callbacks, which the safe crates do not offer.
#![allow(unsafe_code, reason = "HiGHS reports progress and takes interrupts only through its C interface")]

use std::ffi::{c_char, c_int, c_void};

use highs::{HighsStatus, Model, SolvedModel};
use highs_sys::{
    Highs_setCallback, Highs_startCallback, HighsCallbackDataIn, HighsCallbackDataOut,
    kHighsCallbackMipImprovingSolution, kHighsCallbackMipInterrupt,
};

/// Follows one run of HiGHS, on that run's thread.
pub(super) trait Observer {
    /// Takes a better solution.
    fn improve(&mut self, values: &[f64]);
    /// Takes the dual bound, and returns whether to stop.
    fn poll(&mut self, bound: f64) -> bool;
}

/// Solves `model`, which must be set to one thread.
pub(super) fn solve_observed<O: Observer>(mut model: Model, observer: &mut O) -> Result<SolvedModel, HighsStatus> {
    // SAFETY: `model` is a live HiGHS instance, and `observer` is borrowed until the callback is removed.
    unsafe {
        Highs_setCallback(model.as_mut_ptr(), Some(relay::<O>), std::ptr::from_mut(observer).cast());
        Highs_startCallback(model.as_mut_ptr(), kHighsCallbackMipImprovingSolution);
        Highs_startCallback(model.as_mut_ptr(), kHighsCallbackMipInterrupt);
    }
    let mut solved = model.try_solve()?;
    // SAFETY: the instance is still live, and is not run again.
    unsafe { Highs_setCallback(solved.as_mut_ptr(), None, std::ptr::null_mut()) };
    Ok(solved)
}

unsafe extern "C" fn relay<O: Observer>(
    kind: c_int,
    _message: *const c_char,
    output: *const HighsCallbackDataOut,
    input: *mut HighsCallbackDataIn,
    observer: *mut c_void,
) {
    // SAFETY: `observer` is what `solve_observed` gave, and HiGHS's pointers hold for the length of this call.
    unsafe {
        let (observer, Some(output)) = (&mut *observer.cast::<O>(), output.as_ref()) else { return };
        if kind == kHighsCallbackMipImprovingSolution && !output.mip_solution.is_null() {
            observer.improve(std::slice::from_raw_parts(output.mip_solution, output.mip_solution_size as usize));
        } else if let (true, Some(input)) = (kind == kHighsCallbackMipInterrupt, input.as_mut()) {
            input.user_interrupt = observer.poll(output.mip_dual_bound).into();
        }
    }
}
