//! The table and the chart.

use crate::measure::Row;

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

pub(crate) const HEADING: &str = "\
| Kernel | Rust, ms | C++, ms | Ratio | Spread | Numba's ratio | Registers, Rust and C++ | Bandwidth |
|---|---|---|---|---|---|---|---|";

fn shown(ratio: Option<f64>) -> String {
    ratio.map_or(String::new(), |ratio| format!("{ratio:.2}"))
}

/// In Markdown. `peak` is the bytes each second that a copy reads and writes.
pub(crate) fn row(row: &Row, peak: f64) -> String {
    let &Row { name, ours, nvcc, numba, spread, registers: [rust, cpp], bytes } = row;
    format!(
        "| `{name}` | {:.3} | {:.3} | {:.2} | {spread:.3} | {} | {rust}, {cpp} | {:.0}% |",
        ours * 1e3,
        nvcc * 1e3,
        ours / nvcc,
        shown(numba.map(|numba| numba / nvcc)),
        bytes as f64 / ours / peak * 100.0,
    )
}

/// The table's last row.
pub(crate) fn means(rows: &[Row]) -> String {
    let ours = geometric_mean(rows.iter().map(|row| row.ours / row.nvcc));
    let numba: Option<Vec<_>> = rows.iter().map(|row| Some(row.numba? / row.nvcc)).collect();
    let numba = shown(numba.map(|ratios| geometric_mean(ratios.into_iter())));
    format!("| Geometric mean | | | {ours:.3} | | {numba} | | |")
}

/// In Markdown.
/// In SVG: a pair of bars for each kernel.
pub(crate) fn chart(rows: &[Row], device: &str) -> String {
    const LEFT: f64 = 110.0;
    const UNIT: f64 = 220.0;
    const LONGEST: f64 = 2.2;
    let [rust, python] = ["#c2410c", "#64748b"];
    let height = 50 + 28 * rows.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='{height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='10' y='22'>Time over nvcc -O3's on an {device}, for <tspan fill='{rust}'>ironwarp</tspan> and \
         <tspan fill='{python}'>Numba</tspan>. Shorter is better.</text>\n"
    );
    for (row, top) in rows.iter().zip((40..).step_by(28)) {
        svg += &format!(
            "<text x='{}' y='{}' text-anchor='end'>{}</text>\n",
            LEFT - 8.0,
            top + 15,
            row.name
        );
        for (time, colour, y) in [(Some(row.ours), rust, top), (row.numba, python, top + 11)] {
            let Some(ratio) = time.map(|time| time / row.nvcc) else { continue };
            let width = ratio.min(LONGEST) * UNIT;
            svg += &format!(
                "<rect x='{LEFT}' y='{y}' width='{width:.0}' height='10' fill='{colour}'/>\
                 <text x='{:.0}' y='{}' font-size='10'>{ratio:.2}</text>\n",
                LEFT + width.max(UNIT) + 4.0,
                y + 9,
            );
        }
    }
    svg + &format!("<path d='M{} 34V{}' stroke='black'/>\n</svg>\n", LEFT + UNIT, height - 8)
}
