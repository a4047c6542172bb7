//! HiGHS's callbacks, which the safe crates do not offer.
#![allow(unsafe_code, reason = "HiGHS reports progress and takes interrupts only through its C interface")]

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use highs::Model;
use highs_sys::{
    Highs_getModelStatus, Highs_getObjectiveValue, Highs_getSolution, Highs_run, Highs_setCallback,
    Highs_startCallback, HighsCallbackDataIn, HighsCallbackDataOut, HighsInt, MODEL_STATUS_OPTIMAL,
    kHighsCallbackMipImprovingSolution, kHighsCallbackMipInterrupt,
};

/// Follows one run of HiGHS, on that run's thread.
pub(super) trait Observer {
    /// Takes a better solution.
    fn improve(&mut self, values: &[f64]);
    /// Takes the dual bound.
    fn raise(&mut self, bound: f64);
    /// Takes the number of simplex iterations so far. A run in a child process does not report it.
    fn count(&mut self, _iterations: u64) {}
    /// Whether to stop.
    fn is_over(&self) -> bool;
}

/// How a run ended: the code of HiGHS's status, and the objective's value.
pub(super) type End = (HighsInt, f64);

/// Solves `model`, which must be set to one thread. `values` is room for a solution.
///
/// The safe crate's run would drop the status of a run that fails, as one does for lack of memory.
pub(super) fn solve_observed<O: Observer>(model: &mut Model, values: &mut [f64], observer: &mut O) -> End {
    assert_eq!(values.len(), model.num_cols());
    let highs = model.as_mut_ptr();
    // SAFETY: `highs` lives as long as `model`, `observer` is borrowed for all of the one run,
    // and `values` has a place for each column. HiGHS skips the parts of a solution whose pointers are null.
    unsafe {
        Highs_setCallback(highs, Some(relay::<O>), std::ptr::from_mut(observer).cast());
        Highs_startCallback(highs, kHighsCallbackMipImprovingSolution);
        Highs_startCallback(highs, kHighsCallbackMipInterrupt);
        Highs_run(highs);
        let status = Highs_getModelStatus(highs);
        if status == MODEL_STATUS_OPTIMAL {
            Highs_getSolution(highs, values.as_mut_ptr(), null_mut(), null_mut(), null_mut());
            observer.improve(values);
        }
        (status, Highs_getObjectiveValue(highs))
    }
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
            observer.raise(output.mip_dual_bound);
            observer.count(output.mip_total_lp_iterations.try_into().unwrap_or(0));
            input.user_interrupt = observer.is_over().into();
        }
    }
}
