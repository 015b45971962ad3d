//! Asynchronous copies.

use crate::{
    Access, Engine,
    check::Actor,
    current::as_simulator,
    deferred::{Elements, Transfer},
};

/// Adds a copy to the engine's open group. It reads or writes `shared`, which must be shared memory.
#[track_caller]
pub fn defer(engine: Engine, shared: Elements, work: impl FnOnce() + 'static) {
    as_simulator(|actor| {
        if let Some(checker) = &actor.block.checker {
            let access = if matches!(engine, Engine::Stores | Engine::Products) {
                Access::CopyFrom
            } else {
                Access::CopyTo
            };
            shared.each().for_each(|span| checker.borrow_mut().access(actor, span, access));
        }
        let copy = Transfer { shared, work: Box::new(work) };
        actor.block.deferred.borrow_mut().groups(engine, actor.thread).open.push(copy);
    });
}

/// Closes the engine's open group, and tells how many it has had.
#[track_caller]
pub fn commit(engine: Engine) -> usize {
    as_simulator(|Actor { block, thread, .. }| {
        block.deferred.borrow_mut().groups(engine, thread).commit()
    })
}

/// How many of the engine's groups have run.
#[track_caller]
pub fn completed(engine: Engine) -> usize {
    as_simulator(|Actor { block, thread, .. }| {
        block.deferred.borrow_mut().groups(engine, thread).completed
    })
}

/// Runs the engine's closed groups, other than the latest `pending`.
#[track_caller]
pub fn complete(engine: Engine, pending: u32) {
    as_simulator(|actor| {
        let mut deferred = actor.block.deferred.borrow_mut();
        for Transfer { shared, work } in deferred.groups(engine, actor.thread).due(pending as usize)
        {
            work();
            if let Some(checker) = &actor.block.checker {
                shared.each().for_each(|span| checker.borrow_mut().land(actor, span, engine));
            }
        }
        if let (Engine::Loads { barrier }, Some(checker)) = (engine, &actor.block.checker) {
            checker.borrow_mut().await_loads(actor.thread, barrier);
        }
    });
}
