//! The order in which a seed runs blocks and threads.
//!
//! The generator is written out, as a crate's next version could change what a recorded seed means.

/// SplitMix64.
pub(crate) struct Random(u64);

impl Random {
    /// Each `stream` of a seed is unrelated to the others.
    pub(crate) fn new(seed: u64, stream: u64) -> Self {
        Self(Self(seed).next() ^ Self(!stream).next())
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    /// Up to `most`, with each order of magnitude as likely as the next.
    pub(crate) fn any_size(&mut self, most: u32) -> u32 {
        let bound = most >> self.below(most.ilog2().into());
        self.below(bound.into()) as u32
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for len in (2..=items.len()).rev() {
            items.swap(len - 1, self.below(len as u64) as usize);
        }
    }
}

/// An order of `len` numbers that takes no memory: it steps round them by a stride that meets each once.
pub(crate) struct Tour {
    first: u64,
    stride: u64,
    len: u64,
}

impl Tour {
    pub(crate) fn new(len: u64, random: Option<&mut Random>) -> Self {
        let Some(random) = random else { return Self { first: 0, stride: 1, len } };
        let mut stride = random.below(len);
        while common_factor(stride, len) != 1 {
            stride += 1;
        }
        Self { first: random.below(len), stride, len }
    }

    pub(crate) fn get(&self, step: u64) -> Option<u64> {
        if (self.first, self.stride) == (0, 1) {
            return (step < self.len).then_some(step);
        }
        let [first, stride, len] = [self.first, self.stride, self.len].map(u128::from);
        (step < self.len).then(|| ((first + u128::from(step) * stride) % len) as u64)
    }
}

fn common_factor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_factor(b, a % b) }
}
