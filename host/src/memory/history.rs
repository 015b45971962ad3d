//! What an allocation remembers of its uses: those that may be running, and what may have spoilt it.

use super::{Segments, Use, reads::Reads};
use crate::{
    backend::{Address, Ticket},
    locks::PolledLock,
    track::{Taint, Track},
};
use std::{
    hint,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read = 1,
    /// It may read as well.
    Write = 2,
}

/// The last write of some bytes. It waited for all earlier uses of them, and so stands for those too.
#[derive(Clone, Default)]
pub(crate) struct Written {
    pub(crate) by: Option<Use>,
    pub(crate) taint: Option<Taint>,
}

impl Written {
    /// Forgets what no longer matters, and tells whether anything does.
    #[inline(always)]
    fn matters(&mut self) -> bool {
        self.taint.take_if(|taint| taint.is_sound());
        self.taint.is_some() || self.by.as_ref().is_some_and(|it| !it.has_ended())
    }
}

/// A launch that was given only an address to write. Other tracks do not wait for it.
struct Unordered {
    range: Range<Address>,
    track: Arc<Track>,
    taint: Taint,
}

#[derive(Default)]
pub(crate) struct Uses {
    writes: Segments<Written>,
    reads: Reads,
    unordered: Vec<Unordered>,
}

impl Uses {
    /// Visits each write that meets the range and still matters, with the part that meets it.
    #[inline(always)]
    pub(crate) fn writes(
        &mut self,
        range: Range<Address>,
        mut visit: impl FnMut(Range<Address>, &mut Written),
    ) {
        self.writes.retain_in(range, |part, written| {
            let matters = written.matters();
            if matters {
                visit(part, written);
            }
            matters
        });
    }

    /// Visits each read that meets the range and may be running.
    #[inline(always)]
    pub(crate) fn reads(&mut self, range: Range<Address>, mut visit: impl FnMut(&mut Use)) {
        if !self.reads.is_empty() {
            self.reads.retain_in(range, |read, _| {
                let is_running = !read.has_ended();
                if is_running {
                    visit(read);
                }
                is_running
            });
        }
    }

    /// What this track's launches may write in the range through bare addresses.
    #[inline(always)]
    pub(crate) fn unordered(
        &self,
        range: Range<Address>,
        track: &Arc<Track>,
    ) -> impl Iterator<Item = (Range<Address>, &Taint)> {
        let own = self.unordered.iter().filter(move |it| Arc::ptr_eq(&it.track, track));
        own.map(move |it| (it.range.start.max(range.start)..it.range.end.min(range.end), &it.taint))
            .filter(|(part, _)| !part.is_empty())
    }

    #[inline(always)]
    pub(crate) fn add_read(&mut self, range: Range<Address>, track: &Arc<Track>, ticket: Ticket) {
        self.reads.add(range, track, ticket);
    }

    /// It must have waited for every use of the range.
    #[inline(always)]
    pub(crate) fn add_write(
        &mut self,
        range: Range<Address>,
        track: &Arc<Track>,
        ticket: Ticket,
        taint: Option<Taint>,
    ) {
        if !self.reads.is_empty() {
            self.reads.retain_in(range.clone(), |_, is_within| !is_within);
        }
        match self.writes.exact(&range) {
            Some(Written { by: Some(by), taint: old }) => {
                by.renew(track, ticket);
                *old = taint;
            }
            _ => {
                hint::cold_path();
                self.writes.set(range, Written { by: Some(Use::new(track, ticket)), taint });
            }
        }
    }

    /// The taint must cover those of the track's earlier such writes in the range.
    pub(crate) fn add_unordered(
        &mut self,
        range: Range<Address>,
        track: &Arc<Track>,
        taint: Taint,
    ) {
        self.unordered.retain(|it| it.range != range || !Arc::ptr_eq(&it.track, track));
        self.unordered.push(Unordered { range, track: Arc::clone(track), taint });
    }

    /// Changes the taint of each part of the range.
    pub(crate) fn retaint(
        &mut self,
        range: Range<Address>,
        mut change: impl FnMut(Option<Taint>) -> Option<Taint>,
    ) {
        self.writes.update(range, |written| written.taint = change(written.taint.take()));
    }

    pub(crate) fn clear_poison(&mut self, range: Range<Address>) {
        self.unordered.retain(|it| it.range.start < range.start || range.end < it.range.end);
        self.retaint(range, |_| None);
    }

    #[cold]
    fn settle_unordered(&mut self) {
        for Unordered { range, taint, .. } in
            Vec::from_iter(self.unordered.extract_if(.., |it| !it.taint.is_open()))
        {
            if !taint.is_sound() {
                self.retaint(range, |_| Some(taint.clone()));
            }
        }
    }

    #[inline(always)]
    fn modes(&self) -> u8 {
        let is_written = !(self.writes.is_empty() && self.unordered.is_empty());
        let bit = |is_used, mode: Mode| if is_used { mode as u8 } else { 0 };
        bit(is_written, Mode::Write) | bit(!self.reads.is_empty(), Mode::Read)
    }

    fn all(&self) -> impl Iterator<Item = &Use> {
        self.writes.iter().filter_map(|(_, written)| written.by.as_ref()).chain(self.reads.iter())
    }
}

#[derive(Default)]
pub(crate) struct History {
    uses: PolledLock<Uses>,
    /// The modes that there may be uses in, as bits, so that most checks need no lock.
    modes: AtomicU8,
}

impl History {
    #[inline(always)]
    pub(crate) fn with<R>(&self, body: impl FnOnce(&mut Uses) -> R) -> R {
        let mut uses = self.uses.lock();
        if !uses.unordered.is_empty() {
            uses.settle_unordered();
        }
        let result = body(&mut uses);
        self.modes.store(uses.modes(), Ordering::Release);
        result
    }

    /// The range's one taint, in the usual case of a chain of launches: that is still open, and `track` has
    /// nothing to wait for. Otherwise the uses must be searched.
    #[inline(always)]
    pub(crate) fn chained_taint(&self, range: Range<Address>, track: &Arc<Track>) -> Option<Taint> {
        let uses = self.uses.lock();
        let Written { by: Some(by), taint: Some(taint) } = uses.writes.lone_cover(&range)? else {
            return None;
        };
        let is_alone = Arc::ptr_eq(&by.track, track) && uses.reads.are_plainly_of(track);
        (is_alone && taint.is_open() && uses.unordered.is_empty()).then(|| taint.clone())
    }

    /// Whether all of the memory is sound, and could be used in this way with no wait.
    #[inline]
    pub(crate) fn is_clear_for(&self, mode: Mode) -> bool {
        let conflicting = if mode == Mode::Write { u8::MAX } else { Mode::Write as u8 };
        self.modes.load(Ordering::Acquire) & conflicting == 0
    }

    /// Keeps only what the next owner of the memory in this range must wait for.
    pub(super) fn forget_contents(&self, range: Range<Address>) {
        if !self.is_clear_for(Mode::Write) {
            self.with(|uses| {
                uses.unordered.clear();
                uses.reads(range.clone(), |_| {});
                uses.writes.retain_in(range, |_, written| {
                    written.taint = None;
                    written.matters()
                });
            });
        }
    }

    /// Forgets every use, and gives those that may be running. Something else must then outlast them.
    #[cfg(any(feature = "cudarc", feature = "dlpack"))]
    pub(crate) fn take_uses(&self) -> smallvec::SmallVec<[Use; 4]> {
        self.with(std::mem::take).all().filter(|it| !it.has_ended()).cloned().collect()
    }

    /// Whether all that may not have ended is the calling thread's.
    pub(super) fn is_only_mine(&mut self) -> bool {
        self.uses.get_mut().all().all(|it| it.track.is_mine() || it.has_ended())
    }
}

impl Drop for History {
    fn drop(&mut self) {
        // This fails only if the context is lost, and then nothing is running.
        self.uses.get_mut().all().for_each(|it| _ = it.track.wait(it.ticket));
    }
}
