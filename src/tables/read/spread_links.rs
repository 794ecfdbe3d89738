//! The links of a sheet that cover more than one cell.

use calamine::Dimensions;

/// Finds the link over each cell, for cells that come row by row.
pub struct SpreadLinks<'s> {
    links: &'s [(Dimensions, String)],
    /// The indexes of the links that begin below `row`, the lowest first.
    ahead: Vec<usize>,
    /// Those of the links that cover `row`.
    covering: Vec<usize>,
    row: Option<u32>,
}

impl<'s> SpreadLinks<'s> {
    pub fn new(links: &'s [(Dimensions, String)]) -> Self {
        let mut ahead: Vec<usize> = (0..links.len()).collect();
        ahead.sort_by_key(|index| std::cmp::Reverse(links[*index].0.start.0));
        Self { links, ahead, covering: Vec::new(), row: None }
    }

    /// The target of the first link that the sheet lists over this cell.
    pub fn at(&mut self, row: u32, column: u32) -> Option<&'s str> {
        if self.row != Some(row) {
            self.move_to(row);
        }
        let links = self.links;
        let over_cell = self.covering.iter().filter(|index| links[**index].0.contains(row, column));
        over_cell.min().map(|index| links[*index].1.as_str())
    }

    fn move_to(&mut self, row: u32) {
        if self.row > Some(row) {
            *self = Self::new(self.links);
        }
        let links = self.links;
        while let Some(begun) = self.ahead.pop_if(|index| links[*index].0.start.0 <= row) {
            self.covering.push(begun);
        }
        self.covering.retain(|index| links[*index].0.end.0 >= row);
        self.row = Some(row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_the_first_link_over_it_and_only_its_rows_links_are_searched() {
        let link = |start, end, target: &str| (Dimensions { start, end }, target.to_owned());
        let mut links = vec![link((5, 1), (6, 2), "first")];
        links.extend((0..1000).map(|row| link((row, 0), (row, 1), &row.to_string())));
        let mut spread = SpreadLinks::new(&links);
        for (row, column, target) in [
            (0, 1, Some("0")),
            (0, 2, None),
            (5, 0, Some("5")),
            (5, 1, Some("first")),
            (900, 0, Some("900")),
            (6, 2, Some("first")),
            (1000, 0, None),
        ] {
            assert_eq!(spread.at(row, column), target, "{row}, {column}");
            assert!(spread.covering.len() <= 2);
        }
    }
}
