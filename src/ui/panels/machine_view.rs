//! The machine in full: each GPU, the trainer's processes, and the last minutes of both.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::canvas::{self, Canvas};
use ratatui::widgets::{Paragraph, Row, Table, Widget, Wrap};

use super::machine::{SILENT_DRIVER, memory, percent, style_of, use_bar, whose};
use super::surface::{self, Surface};
use super::{Geometry, Scene, border, frame, take_top};
use crate::chart::Scale;
use crate::control::{GpuReadings, Readings};
use crate::text;
use crate::ui::theme;

const GIB: f64 = (1 << 30) as f64;
const SMALLEST_CHART: (u16, u16) = (36, 7);
/// In seconds.
const LEAST_SPAN: f64 = 30.0;
const NOT_FOUND: &str = "The trainer was not found on this host. It is found if stopwatch-tui run started it, if \
    its log names its process, or if it holds the log open. For a job on another host, start stopwatch-tui guard \
    there, and its readings show here.";

/// One quantity over time.
struct Trend {
    title: &'static str,
    /// Its value, and the least that its axis reaches.
    measure: fn(&Readings) -> Option<(f64, f64)>,
}

fn of_gpus(readings: &Readings, pick: fn(GpuReadings) -> (Option<u32>, Option<u32>)) -> Option<(f64, f64)> {
    let (value, top) = pick(readings.gpus_together()?);
    Some((value?.into(), top.unwrap_or(1).into()))
}

/// In order of need.
const TRENDS: [Trend; 6] = [
    Trend { title: "GPU use, %", measure: |readings| of_gpus(readings, |gpu| (gpu.percent, Some(100))) },
    Trend { title: "CPU use, % of a core", measure: |readings| Some((readings.total.cpu_percent?.into(), 100.0)) },
    Trend {
        title: "GPU memory, GiB",
        measure: |readings| {
            readings.gpus_together().and_then(|gpu| Some((gpu.bytes? as f64 / GIB, gpu.total_bytes? as f64 / GIB)))
        },
    },
    Trend {
        title: "RAM, GiB",
        measure: |readings| Some(readings.total.bytes as f64 / GIB).map(|used| (used, 1.25 * used)),
    },
    Trend { title: "GPU power, W", measure: |readings| of_gpus(readings, |gpu| (gpu.watts, gpu.most_watts)) },
    Trend { title: "GPU temperature, °C", measure: |readings| of_gpus(readings, |gpu| (gpu.celsius, Some(100))) },
];

pub fn render(scene: Scene, mut area: Rect, buffer: &mut Buffer) -> Geometry {
    let Some((readings, guard)) = scene.app.readings() else {
        let is_over = scene.watch.is_some_and(|watch| watch.is_over());
        let why = if is_over { "The job is over, so there is nothing to measure." } else { NOT_FOUND };
        Paragraph::new(why)
            .style(theme::QUIET)
            .wrap(Wrap { trim: true })
            .render(frame(" machine ", area, buffer), buffer);
        return Geometry::default();
    };
    let age = (scene.app.monitor().now().unix_seconds() - readings.taken).max(0.0);
    let source =
        guard.map(|_| format!("{}, as its guard read it {}", whose(guard), text::age(age))).unwrap_or_default();
    gpus(readings, &source, &mut area, buffer);
    processes(readings, &source, &mut area, buffer);

    let mut trends: Vec<_> = TRENDS.iter().filter(|trend| (trend.measure)(readings).is_some()).collect();
    let columns = usize::from(area.width / SMALLEST_CHART.0).clamp(1, 2);
    trends.truncate(columns * usize::from(area.height / SMALLEST_CHART.1));
    let bands = Layout::vertical(vec![Constraint::Fill(1); trends.len().div_ceil(columns)]).split(area);
    for (trends, &band) in trends.chunks(columns).zip(bands.iter()) {
        for (trend, &cell) in
            trends.iter().zip(Layout::horizontal(vec![Constraint::Fill(1); trends.len()]).split(band).iter())
        {
            chart(scene, trend, readings.taken, cell, buffer);
        }
    }
    Geometry::default()
}

fn gpus(readings: &Readings, source: &str, area: &mut Rect, buffer: &mut Buffer) {
    if readings.is_driver_silent {
        return Line::styled(SILENT_DRIVER, theme::WARN).render(frame(" GPUs ", take_top(area, 3), buffer), buffer);
    } else if readings.gpus.is_empty() {
        return;
    }
    let inner = frame(&format!(" GPUs{source} "), take_top(area, readings.gpus.len().min(99) as u16 + 3), buffer);
    let (name, bar) = ((inner.width / 5).min(28), inner.width.saturating_sub(inner.width / 5 + 49).min(40));
    let row = |gpu: &GpuReadings| {
        let power =
            gpu.watts.map(|watts| gpu.most_watts.map_or(format!("{watts} W"), |most| format!("{watts} of {most} W")));
        let whose = match gpu.idle_seconds {
            Some(_) => "idle",
            None if gpu.is_used_by_job => "in use",
            None => "-",
        };
        let card = text::printable(gpu.name.trim_start_matches("NVIDIA ")).into_owned();
        let facts = [memory(gpu.bytes, gpu.total_bytes), gpu.celsius.map(|heat| format!("{heat}°C")), power];
        let cells = [gpu.index.to_string().into(), card.into(), Line::from(use_bar(gpu, bar.into()))].into_iter();
        let cells = cells.chain(facts.map(|fact| fact.unwrap_or("-".to_owned()).into()));
        let style = if gpu.is_used_by_job { theme::PLAIN } else { theme::QUIET };
        cells.chain([Line::styled(whose, style_of(gpu))]).collect::<Row>().style(style)
    };
    let header = Row::new(["", "card", "use", "memory", "temp", "power", "this job"]).style(theme::QUIET);
    let widths = [2, name, bar + 1, 14, 5, 13, 8];
    Widget::render(Table::new(readings.gpus.iter().map(row), widths).header(header), inner, buffer);
}

fn processes(readings: &Readings, source: &str, area: &mut Rect, buffer: &mut Buffer) {
    // The charts come before a long list.
    let listed = readings.processes.len().min(usize::from(area.height.saturating_sub(SMALLEST_CHART.1 + 6)).max(1));
    let listed = if readings.process_count == 1 { 0 } else { listed };
    let inner = frame(&format!(" the trainer{source} "), take_top(area, listed as u16 + 4), buffer);
    let total = Row::new([
        match &readings.processes[..] {
            [only] => format!("{} {}", only.pid, text::printable(&only.name)),
            _ => format!("all {}", text::count(readings.process_count, "process")),
        },
        format!(
            "{} of {}",
            percent(readings.total.cpu_percent),
            percent(u32::try_from(readings.cores.saturating_mul(100)).ok())
        ),
        memory(Some(readings.total.bytes), Some(readings.host_bytes)).unwrap_or_default(),
    ]);
    let rows = readings.processes.iter().take(listed).map(|process| {
        let name = format!("{} {}", process.pid, text::printable(&process.name));
        Row::new([name, percent(process.load.cpu_percent), text::bytes(process.load.bytes)])
    });
    let header = Row::new(["process", "CPU (100% is a core)", "RAM"]).style(theme::QUIET);
    let table = Table::new([total.style(theme::STRONG)].into_iter().chain(rows), [26, 24, 20]).header(header);
    Widget::render(table, inner, buffer);
}

fn chart(scene: Scene, trend: &Trend, newest: f64, area: Rect, buffer: &mut Buffer) {
    let points = scene.app.history.iter().filter_map(|old| Some((old.taken - newest, (trend.measure)(old)?)));
    let points: Vec<_> = points.collect();
    let span = points.first().map_or(0.0, |first| -first.0).max(LEAST_SPAN);
    let top = points.iter().map(|&(_, (value, top))| value.max(top)).fold(0.0, f64::max);
    let (unit, name) = if span > 180.0 { (60.0, " minutes ago ") } else { (1.0, " seconds ago ") };
    let (x, y) = (Scale::new(0.0, span / unit, false), Scale::new(0.0, top, false));

    let block = border().title(Span::styled(format!(" {} ", trend.title), theme::STRONG));
    let inner = block.inner(area);
    block.title_bottom(Line::styled(name, theme::QUIET).right_aligned()).render(area, buffer);
    if !surface::has_room(inner) {
        return;
    }
    let (plot, y_ticks) = surface::lay_out(inner, y);
    let ink = theme::ink(if trend.title.starts_with("GPU") { 2 } else { 0 });
    let places: Vec<_> =
        points.iter().map(|&(time, (value, _))| (1.0 - x.place(-time / unit), y.place(value))).collect();
    let canvas = Canvas::default().x_bounds([0.0, 1.0]).y_bounds([0.0, 1.0]).paint(|context| {
        for (from, to) in places.iter().zip(places.iter().skip(1).chain(places.last())) {
            context.draw(&canvas::Line::new(from.0, from.1, to.0, to.1, ink));
        }
    });
    canvas.render(plot, buffer);
    let mut x_ticks = x.ticks(usize::from(plot.width / 8).max(2), 1.0);
    x_ticks.reverse();
    x_ticks.iter_mut().for_each(|tick| tick.at = 1.0 - tick.at);
    Surface { plot, buffer }.axes(&x_ticks, &y_ticks);
}
