//! A queue whose items keep their numbers as those before them leave.
//!
//! Items enter at the end and leave at the front. The rule and each aggregate keep queues of their own under the same
//! numbers, so a serial finds a row's data in all of them.
//!
//! A window may hold millions of rows. The items lie in small pages, so that a queue takes no more memory than they do,
//! and is never copied as it grows.

use std::ops::{Index, IndexMut, Range};

/// Numbers the rows of B that can match, in time order and across all keys.
pub(crate) type Serial = u64;

const PAGE: usize = 512;
/// About as many as a batch of rows fills.
const MOST_SPARE_PAGES: usize = 32;

/// The serial after the last item can be read too, and gives any value.
#[derive(Debug)]
pub(crate) struct Serials<T> {
    /// A ring, whose size is a power of two. A page that is not in use is empty.
    pages: Vec<Box<[T]>>,
    spare: Vec<Box<[T]>>,
    first: Serial,
    end: Serial,
}

impl<T: Clone + Default> Default for Serials<T> {
    fn default() -> Self {
        Self {
            pages: vec![vec![T::default(); PAGE].into()],
            spare: Vec::new(),
            first: 0,
            end: 0,
        }
    }
}

#[inline]
fn page_of(serial: Serial) -> usize {
    (serial / PAGE as Serial) as usize
}

impl<T: Clone + Default> Serials<T> {
    /// The number that the next item gets.
    #[inline]
    pub fn end(&self) -> Serial {
        self.end
    }

    #[inline]
    pub fn first(&self) -> Serial {
        self.first
    }

    #[inline]
    pub fn holds(&self, serial: Serial) -> bool {
        serial >= self.first
    }

    pub fn push(&mut self, item: T) {
        self.extend([item].into_iter());
    }

    #[inline]
    pub fn extend(&mut self, mut items: impl ExactSizeIterator<Item = T>) {
        while items.len() > 0 {
            let (place, start) = (self.place_of(self.end), self.end as usize % PAGE);
            let count = items.len().min(PAGE - start);
            for (own, item) in self.pages[place][start..][..count]
                .iter_mut()
                .zip(&mut items)
            {
                *own = item;
            }
            self.end += count as Serial;
            if start + count == PAGE {
                self.add_page();
            }
        }
    }

    /// The items of one of the [`pieces`].
    pub fn piece(&self, serials: Range<Serial>) -> &[T] {
        &self.pages[self.place_of(serials.start)][places_in_page(serials)]
    }

    pub fn piece_mut(&mut self, serials: Range<Serial>) -> &mut [T] {
        let place = self.place_of(serials.start);
        &mut self.pages[place][places_in_page(serials)]
    }

    pub fn drop_before(&mut self, serial: Serial) {
        debug_assert!((self.first..=self.end).contains(&serial));
        if std::mem::needs_drop::<T>() {
            (self.first..serial).for_each(|gone| self[gone] = T::default());
        }
        for page in page_of(self.first)..page_of(serial) {
            let place = page & (self.pages.len() - 1);
            let gone = std::mem::take(&mut self.pages[place]);
            if self.spare.len() < MOST_SPARE_PAGES {
                self.spare.push(gone);
            }
        }
        self.first = serial;
    }

    pub fn heap_bytes(&self) -> usize {
        let pages = page_of(self.end) - page_of(self.first) + 1 + self.spare.len();
        pages * PAGE * size_of::<T>() + size_of_val(self.pages.as_slice())
    }

    /// For the serial after the last item.
    #[cold]
    fn add_page(&mut self) {
        let (used, size) = (page_of(self.first)..page_of(self.end), self.pages.len());
        if used.len() == size {
            self.pages.resize_with(2 * size, Box::default);
            used.for_each(|page| self.pages.swap(page & (size - 1), page & (2 * size - 1)));
        }
        let place = self.place_of(self.end);
        self.pages[place] = (self.spare.pop()).unwrap_or_else(|| vec![T::default(); PAGE].into());
    }
}

impl<T> Serials<T> {
    #[inline]
    fn place_of(&self, serial: Serial) -> usize {
        page_of(serial) & (self.pages.len() - 1)
    }
}

/// Cuts some serials where the pages end.
pub(crate) fn pieces(serials: Range<Serial>) -> impl DoubleEndedIterator<Item = Range<Serial>> {
    let pages = page_of(serials.start)..page_of(serials.end + PAGE as Serial - 1);
    let start_of = |page: usize| page as Serial * PAGE as Serial;
    pages.map(move |page| start_of(page).max(serials.start)..start_of(page + 1).min(serials.end))
}

fn places_in_page(serials: Range<Serial>) -> Range<usize> {
    let start = serials.start as usize % PAGE;
    start..start + (serials.end - serials.start) as usize
}

impl<T> Index<Serial> for Serials<T> {
    type Output = T;

    #[inline]
    fn index(&self, serial: Serial) -> &T {
        &self.pages[self.place_of(serial)][serial as usize % PAGE]
    }
}

impl<T> IndexMut<Serial> for Serials<T> {
    #[inline]
    fn index_mut(&mut self, serial: Serial) -> &mut T {
        let place = self.place_of(serial);
        &mut self.pages[place][serial as usize % PAGE]
    }
}
