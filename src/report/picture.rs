//! A chart as SVG or PNG.

use std::fmt::Write;
use std::path::Path;

use anyhow::Context;
use resvg::{tiny_skia, usvg};
use unicode_width::UnicodeWidthStr;

use crate::chart::{Figure, Lens, MarkKind, Stray, Subject, is_within};
use crate::text;

/// Okabe and Ito's colours, which stay apart under colour blindness.
const INKS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222"];
const DASHES: [&str; 4] = ["none", "7 4", "2 3", "9 3 2 3"];
const WIDTH: f64 = 900.0;
const LEFT: f64 = 78.0;
const TOP: f64 = 52.0;
const PLOT_WIDTH: f64 = WIDTH - LEFT - 30.0;
const PLOT_HEIGHT: f64 = 400.0;
const BOTTOM: f64 = TOP + PLOT_HEIGHT;
const MOST_IN_LEGEND: usize = 28;
const CHARACTER_WIDTH: f64 = 7.4;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Svg,
    Png,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "svg" => Some(Self::Svg),
            "png" => Some(Self::Png),
            _ => None,
        }
    }
}

pub fn render(kind: Kind, title: &str, subject: &Subject, lens: &Lens) -> anyhow::Result<Vec<u8>> {
    let svg = Page { figure: Figure::new(subject, lens, PLOT_WIDTH as usize / 3), subject, body: String::new() }
        .draw(title)?;
    if kind == Kind::Svg {
        return Ok(svg.into_bytes());
    }
    // Servers often have no fonts, so one is built in; the system's cover other scripts.
    let mut fonts = usvg::fontdb::Database::new();
    fonts.load_font_data(dejavu::sans::regular().to_vec());
    if svg.chars().any(|c| c > '\u{2800}') {
        fonts.load_system_fonts();
    }
    let fonts = usvg::FontdbResolver::new(|| fonts);
    let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_str(&svg, &usvg::Options::default(), &resolvers)?;
    let size = tree.size().to_int_size();
    let mut pixels = tiny_skia::Pixmap::new(2 * size.width(), 2 * size.height()).context("the picture is too large")?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(2.0, 2.0), &mut pixels.as_mut());
    Ok(pixels.encode_png()?)
}

fn escape(raw: &str) -> String {
    text::printable(raw).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn ink(number: usize) -> &'static str {
    INKS[number % INKS.len()]
}

fn across(place: f64) -> f64 {
    LEFT + place * PLOT_WIDTH
}

fn down(place: f64) -> f64 {
    BOTTOM - place * PLOT_HEIGHT
}

struct Page<'a> {
    figure: Figure,
    subject: &'a Subject<'a>,
    body: String,
}

type Drawn = std::fmt::Result;

impl Page<'_> {
    fn draw(mut self, title: &str) -> Result<String, std::fmt::Error> {
        self.text((LEFT, 30.0), r##"font-size="16" fill="#111""##, &text::keep_end(title, 84))?;
        self.axes()?;
        self.curves()?;
        self.marks()?;
        let height = self.legend()?;
        Ok(format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="DejaVu Sans, Helvetica, Arial, sans-serif" font-size="12" fill="#444">
<rect width="100%" height="100%" fill="#fff"/>
{}</svg>
"##,
            self.body
        ))
    }

    fn text(&mut self, (x, y): (f64, f64), attributes: &str, words: &str) -> Drawn {
        writeln!(self.body, r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, escape(words))
    }

    fn path(&mut self, data: &str, attributes: &str) -> Drawn {
        writeln!(self.body, r#"<path d="{data}" {attributes}/>"#)
    }

    fn axes(&mut self) -> Drawn {
        let (name, ticks) = self.figure.x_ticks(10);
        for tick in ticks {
            self.path(&format!("M{:.1} {BOTTOM}v5", across(tick.at)), r##"stroke="#888""##)?;
            self.text((across(tick.at), BOTTOM + 19.0), r#"text-anchor="middle""#, &tick.label)?;
        }
        for tick in self.figure.y.ticks(9, 0.0) {
            self.path(&format!("M{LEFT} {:.1}h{PLOT_WIDTH}", down(tick.at)), r##"stroke="#e8e8e8""##)?;
            self.text((LEFT - 8.0, down(tick.at) + 4.0), r#"text-anchor="end""#, &tick.label)?;
        }
        self.path(&format!("M{LEFT} {TOP}V{BOTTOM}h{PLOT_WIDTH}"), r##"fill="none" stroke="#888""##)?;
        self.text((across(0.5), BOTTOM + 40.0), r#"text-anchor="middle" font-size="13""#, name)?;
        let measured = self.subject.lines.last().map_or("", |line| {
            let meaning = line.verdict.catalog().meaning(line.id);
            let is_pair = self.subject.lines.len() > 1 && !self.subject.is_overlay && !meaning.stem.is_empty();
            if is_pair { &meaning.stem } else { line.verdict.catalog().name(line.id) }
        });
        let label =
            format!("{}{}", text::keep_end(measured, 40), if self.figure.y.is_log { " (log scale)" } else { "" });
        self.text((-down(0.5), 20.0), r#"transform="rotate(-90)" text-anchor="middle" font-size="13""#, &label)
    }

    fn pen(&self, line: usize) -> String {
        let number = self.subject.lines[line].ink;
        // Training is dashed where it has few enough points for dashes to show.
        let is_dashed = !self.subject.is_overlay
            && number == 0
            && self.subject.lines.len() > 1
            && self.subject.lines[line].series.len() < 200;
        let dashes = DASHES[(number / INKS.len() + usize::from(is_dashed)) % DASHES.len()];
        format!(
            r#"fill="none" stroke="{}" stroke-dasharray="{dashes}" stroke-linejoin="round" stroke-linecap="round""#,
            ink(number)
        )
    }

    fn curves(&mut self) -> Drawn {
        let (mut paths, mut over) = (Vec::new(), None);
        for stroke in &self.figure.strokes {
            let is_faint = stroke.is_abandoned || stroke.trace.is_averaged;
            let layers = [
                Some((stroke.trace.raw(), is_faint)),
                (stroke.trace.is_averaged && !stroke.is_abandoned).then(|| (stroke.trace.middle(), false)),
            ];
            for (lines, is_faint) in layers.into_iter().flatten() {
                let (mut data, mut pen_at) = (String::new(), None);
                for [from, to] in lines.iter().flat_map(|line| self.figure.segments(line)) {
                    if pen_at.replace(to) != Some(from) {
                        write!(data, "M{:.1} {:.1}", across(from.0), down(from.1))?;
                    }
                    write!(data, "L{:.1} {:.1}", across(to.0), down(to.1))?;
                }
                let weight =
                    if is_faint { r#"stroke-width="1" stroke-opacity="0.25""# } else { r#"stroke-width="1.8""# };
                // Training is drawn again in short dashes, which show where validation lies over it.
                if !is_faint && stroke.line == 0 && !self.subject.is_overlay && self.subject.lines.len() > 1 {
                    let colour = ink(self.subject.lines[0].ink);
                    over = Some((
                        false,
                        data.clone(),
                        format!(r#"fill="none" stroke="{colour}" stroke-dasharray="5 6" {weight}"#),
                    ));
                }
                paths.push((is_faint, data, format!("{} {weight}", self.pen(stroke.line))));
            }
        }
        paths.sort_by_key(|(is_faint, ..)| !is_faint);
        paths.extend(over);
        for (line, x, stray) in self.figure.strays() {
            let (x, colour) = (across(self.figure.x.place(x)), ink(self.subject.lines[line].ink));
            let data = match stray {
                Stray::Above => format!("M{x:.1} {}l3 6h-6z", TOP - 7.0),
                Stray::Below => format!("M{x:.1} {BOTTOM}l3 -6h-6z"),
                Stray::NotFinite => format!("M{:.1} {}l6 6m0 -6l-6 6", x - 3.0, TOP - 7.0),
            };
            paths.push((false, data, format!(r#"fill="{colour}" stroke="{colour}""#)));
        }
        paths
            .iter()
            .filter(|(_, data, _)| !data.is_empty())
            .try_for_each(|(_, data, attributes)| self.path(data, attributes))
    }

    fn marks(&mut self) -> Drawn {
        let (x_scale, y_scale) = (self.figure.x, self.figure.y);
        for mark in std::mem::take(&mut self.figure.marks) {
            let place = x_scale.place(mark.x);
            let x = across(place.clamp(0.0, 1.0));
            let (anchor, side) = if place > 0.75 { ("end", -8.0) } else { ("start", 8.0) };
            let label =
                format!(r##"text-anchor="{anchor}" fill="#111" stroke="#fff" stroke-width="3" paint-order="stroke""##);
            match mark.kind {
                MarkKind::Waiting { until } => {
                    let end = across(x_scale.place(until).clamp(0.0, 1.0));
                    self.path(
                        &format!("M{x:.1} {TOP}H{end:.1}V{BOTTOM}H{x:.1}z"),
                        r##"fill="#e69f00" fill-opacity="0.09""##,
                    )?;
                }
                MarkKind::Unbeaten { until, value } => {
                    let (end, y) =
                        (across(x_scale.place(until).clamp(0.0, 1.0)), down(y_scale.place(value).clamp(0.0, 1.0)));
                    self.path(&format!("M{x:.1} {y:.1}H{end:.1}"), r##"stroke="#009e73" stroke-dasharray="2 4""##)?;
                }
                _ if !is_within(place) => {}
                MarkKind::Spike { line, value } => {
                    let (y, colour) = (down(y_scale.place(value).clamp(0.0, 1.0)), ink(self.subject.lines[line].ink));
                    writeln!(self.body, r#"<circle cx="{x:.1}" cy="{y:.1}" r="5" fill="none" stroke="{colour}"/>"#)?;
                    mark.label.iter().zip(0..).try_for_each(|(words, row)| {
                        self.text((x + side, y.min(BOTTOM - 36.0) + 12.0 + 16.0 * f64::from(row)), &label, words)
                    })?;
                }
                MarkKind::Band(forecast) => {
                    let [top, middle, low] = [forecast.high, forecast.median, forecast.low]
                        .map(|value| down(y_scale.place(value).clamp(0.0, 1.0)));
                    let end = across(1.0);
                    self.path(
                        &format!("M{x:.1} {top:.1}H{end:.1}V{low:.1}H{x:.1}z"),
                        r##"fill="#009e73" fill-opacity="0.18""##,
                    )?;
                    self.path(
                        &format!("M{x:.1} {middle:.1}H{end:.1}"),
                        r##"stroke="#009e73" stroke-dasharray="2 3""##,
                    )?;
                    let y = if low + 20.0 > BOTTOM { top - 7.0 } else { low + 15.0 };
                    self.text((end - 4.0, y), r##"text-anchor="end" fill="#007a59""##, &forecast.describe())?;
                }
                MarkKind::Best { line, value } => {
                    let (y, colour) = (down(y_scale.place(value).clamp(0.0, 1.0)), ink(self.subject.lines[line].ink));
                    self.path(
                        &format!("M{x:.1} {:.1}l6 6l-6 6l-6 -6z", y - 6.0),
                        &format!(r##"fill="{colour}" stroke="#fff" stroke-width="1.5""##),
                    )?;
                    let is_low = y > down(0.5);
                    mark.label.iter().try_for_each(|words| {
                        self.text((x + side, y + if is_low { -14.0 } else { 22.0 }), &label, words)
                    })?;
                }
                MarkKind::Stop { line, value } if self.subject.is_overlay => {
                    let (y, colour) =
                        (down(y_scale.place(value).clamp(0.0, 1.0).max(0.0)), ink(self.subject.lines[line].ink));
                    self.path(
                        &format!("M{:.1} {:.1}h8v8h-8z", x - 4.0, y - 4.0),
                        &format!(r##"fill="#fff" stroke="{colour}" stroke-width="1.5""##),
                    )?;
                }
                MarkKind::Stop { .. } | MarkKind::Deadline => {
                    self.path(&format!("M{x:.1} {TOP}V{BOTTOM}"), r##"stroke="#333" stroke-dasharray="5 4""##)?;
                    mark.label.iter().zip(1..).try_for_each(|(words, row)| {
                        self.text((x + side, TOP + 16.0 * f64::from(row)), &label, words)
                    })?;
                }
                MarkKind::Resume => {
                    self.path(&format!("M{x:.1} {TOP}V{BOTTOM}"), r##"stroke="#aaa" stroke-dasharray="1 4""##)?
                }
                MarkKind::Checkpoint => {
                    self.path(&format!("M{x:.1} {BOTTOM}v-6"), r##"stroke="#009e73" stroke-width="2""##)?
                }
            }
        }
        Ok(())
    }

    /// Returns the height of the page.
    fn legend(&mut self) -> Result<f64, std::fmt::Error> {
        let (mut x, mut y, lines) = (LEFT, BOTTOM + 68.0, &self.subject.lines);
        let entries =
            lines.iter().enumerate().take(MOST_IN_LEGEND).map(|(at, line)| (Some(at), text::keep_end(&line.label, 60)));
        let more = (lines.len() > MOST_IN_LEGEND).then(|| format!("and {} more", lines.len() - MOST_IN_LEGEND));
        let key = self.subject.is_overlay.then(|| "◆ best   □ where the rule stops".to_owned());
        for (line, label) in entries.chain(more.into_iter().chain(key).map(|words| (None, words))) {
            let width = 52.0 + CHARACTER_WIDTH * label.width() as f64;
            if x > LEFT && x + width > WIDTH {
                (x, y) = (LEFT, y + 20.0);
            }
            if let Some(line) = line {
                self.path(&format!("M{x:.1} {:.1}h24", y - 4.0), &format!(r#"{} stroke-width="2""#, self.pen(line)))?;
            }
            self.text((x + 32.0, y), r##"fill="#111""##, &label)?;
            x += width;
        }
        Ok(y + 18.0)
    }
}
