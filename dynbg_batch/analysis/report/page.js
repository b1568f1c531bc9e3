"use strict";
// Draws each view from the page's data. Names reach the page only as text nodes. Times are milliseconds since 1970.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const PAGE = 12, VIEWS_AT_ONCE = 10, LISTED_GAPS = 200, MOST_BARS = 150;
const STEPS = [SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE,
  30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, ...[1, 2, 7, 14, 28, 91, 182, 364, 3640].map((days) => days * DAY)];

function element(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  made.append(...children);
  return made;
}

const percent = (share) => `${100 * share}%`;
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const total = (periods) => periods.reduce((sum, [from, to]) => sum + to - from, 0);
const meeting = (periods, from, to) => periods.filter(([start, end]) => end > from && start < to);
const clipped = (periods, from, to) => meeting(periods, from, to).map(([a, b]) => [Math.max(a, from), Math.min(b, to)]);

function lasting(time) {
  if (time < 10 * SECOND) return `${+(time / SECOND).toFixed(1)} s`;
  const [large, small, names] =
    time < HOUR ? [MINUTE, SECOND, ["min", "s"]] : time < 2 * DAY ? [HOUR, MINUTE, ["h", "min"]] : [DAY, HOUR, ["days", "h"]];
  const whole = Math.round(time / small), ratio = large / small;
  return [Math.floor(whole / ratio), whole % ratio].flatMap((count, i) => (count ? `${count} ${names[i]}` : [])).join(" ");
}

/** How many of the sorted values lie below a bound. */
function below(sorted, bound) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}

class View {
  constructor(data, id) {
    Object.assign(this, data);
    this.node = document.getElementById("view").content.firstElementChild.cloneNode(true);
    this.node.id = id;
    this.parts = Object.fromEntries([...this.node.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
    this.parts.name.textContent = this.name;
    if (!this.span) {
      this.parts.summary.textContent = "No footage in this period.";
      this.parts.body.hidden = true;
      return;
    }
    const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: this.zone, ...options }).format;
    this.dayText = format({ day: "numeric", month: "short" });
    this.dateText = format({ day: "numeric", month: "short", year: "numeric" });
    this.minuteText = format({ timeStyle: "short" });
    this.secondText = format({ timeStyle: "medium" });
    this.firstDay = Date.parse(this.firstDay);
    this.month = this.monthOf(this.midnights.length - 2);
    if (!this.camera && this.span[1] - this.span[0] < 3 * HOUR) {  // a clip has no use for a calendar
      this.parts.calendar.hidden = true;
      this.parts.course.className = "beside";
    }
    this.drawSummary();
    this.drawHeat();
    this.drawHours();
    this.connectControls();
    this.select(...this.span);
  }

  timeText(time) { return `${this.dateText(time)}, ${this.secondText(time)}`; }
  periodText(from, to) {
    const sameDay = this.dateText(from) === this.dateText(to - 1);
    return `${this.timeText(from)} to ${sameDay ? this.secondText(to).replace("00:00:00", "24:00:00") : this.timeText(to)}`;
  }
  /** Months since the year 0, of one of the view's days. */
  monthOf(day) {
    const date = new Date(this.firstDay + day * DAY);
    return date.getUTCFullYear() * 12 + date.getUTCMonth();
  }
  countBetween(from, to) { return below(this.events.start, to) - below(this.events.start, from); }

  connectControls() {
    const { parts } = this;
    for (const region of [...new Set(this.events.mixes.flat())].sort()) parts.region.append(new Option(region, region));
    parts.region.hidden = parts.region.length === 1;
    const unpictured = this.events.start.length - Object.keys(this.pictures).length;
    if (unpictured) {
      parts.order.value = "pictured";
      parts.unpictured.textContent = `This report has no picture for ${number(unpictured)} of these ${counted(this.events.start.length, "event")}, and shows their place on the scene instead. A report of a shorter period has room for more.`;
    } else parts.order.lastElementChild.remove();
    parts.region.onchange = parts.shortest.onchange = parts.order.onchange = () => this.filter();
    parts.whole.onclick = () => this.select(...this.span);
    parts.earlier.onclick = () => this.drawCalendar(this.month - 1);
    parts.later.onclick = () => this.drawCalendar(this.month + 1);
    parts.previous.onclick = () => this.drawGallery(this.page - 1);
    parts.next.onclick = () => this.drawGallery(this.page + 1);
  }

  select(from, to) {
    [this.from, this.to] = [Math.max(from, this.span[0]), Math.min(to, this.span[1])];
    this.whole = this.from === this.span[0] && this.to === this.span[1];
    this.parts.whole.hidden = this.whole;
    this.parts.range.textContent = this.periodText(this.from, this.to);
    this.drawCalendar(this.month);
    this.drawCoverage();
    this.filter();
  }

  filter() {
    const { start, length, area, mix, mixes } = this.events;
    const region = this.parts.region.value, shortest = this.parts.shortest.value * SECOND;
    this.chosen = [];
    for (let i = 0, stop = below(start, this.to); i < stop; i++) {
      const wanted = length[i] >= shortest && (!region || mixes[mix[i]].includes(region));
      if (wanted && start[i] + length[i] >= this.from) this.chosen.push(i);
    }
    this.drawTimeline();
    this.chosen.sort({
      newest: (a, b) => b - a,
      oldest: (a, b) => a - b,
      largest: (a, b) => area[b] - area[a],
      longest: (a, b) => length[b] - length[a],
      pictured: (a, b) => (b in this.pictures) - (a in this.pictures) || b - a,
    }[this.parts.order.value]);
    this.drawGallery(0);
  }

  drawSummary() {
    const whole = this.span[1] - this.span[0], recorded = whole - total(this.gaps);
    const coverage = this.gaps.length ? `${Math.floor((1000 * recorded) / whole) / 10}% of the period` : "no gaps";
    this.parts.summary.textContent = [
      `${counted(this.events.start.length, "event")} in ${lasting(recorded)} of footage`,
      coverage,
      ...(this.unjudged.length ? [`${lasting(total(this.unjudged))} could not be judged`] : []),
      `times in ${this.zone}`,
      ...(this.guessedStarts ? [`${counted(this.guessedStarts, "file")} dated only by last change`] : []),
    ].join(" · ");
  }

  /** A box of the camera's shape, no higher than `tallest` pixels. */
  frame(tallest, ...children) {
    const [height, width] = this.size;
    const style = { "aspect-ratio": `${width} / ${height}`, width: `min(100%, ${(tallest * width) / height}px)` };
    return element("div", { className: "scene", style }, ...children);
  }

  sceneImages() { return this.scene ? [element("img", { src: this.scene, alt: "The scene" })] : []; }

  drawHeat() {
    const heat = this.heat ? element("img", { src: this.heat, alt: "Heat map" }) : element("small", {}, "No room for a picture");
    this.parts.scene.replaceWith(this.frame(380, ...this.sceneImages(), heat));
    this.parts.legend.hidden = !this.mostHeat;
    this.parts.mostHeat.textContent = `${+(100 * this.mostHeat).toPrecision(2)}% of the time or more`;
  }

  drawHours() {
    const most = Math.max(...this.byHour, 1);
    this.parts.hours.append(...this.byHour.map((count, hour) => element("i", {
      title: `${hour}:00 to ${hour + 1}:00: ${counted(count, "event")}`,
      style: { left: percent(hour / 24), width: percent(1 / 24), "--level": percent(count / most) },
    })));
  }

  drawCalendar(month) {
    const days = this.midnights.length - 1, first = this.monthOf(0), last = this.monthOf(days - 1);
    this.month = month;
    const shown = month > first ? [month - 1, month] : [month];
    this.parts.flaws.hidden = !this.gaps.length && !this.badFiles.length;
    this.parts.earlier.disabled = shown[0] <= first;
    this.parts.later.disabled = month >= last;
    this.parts.earlier.hidden = this.parts.later.hidden = last - first < 2;
    const counts = this.midnights.slice(1).map((to, day) => this.countBetween(this.midnights[day], to));
    const most = counts.reduce((a, b) => Math.max(a, b), 1);
    this.parts.months.replaceChildren(...shown.map((each) => {
      const begins = new Date(Date.UTC(Math.floor(each / 12), each % 12));
      const cells = [];
      for (let date = new Date(begins); date.getUTCMonth() === each % 12; date = new Date(+date + DAY)) {
        cells.push(this.dayCell(date, counts, most));
      }
      cells[0].style.gridColumnStart = begins.getUTCDay() || 7;
      const name = begins.toLocaleDateString("en-GB", { timeZone: "UTC", month: "long", year: "numeric" });
      const weekdays = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"].map((day) => element("span", {}, day));
      return element("div", { className: "month" }, element("b", {}, name), ...weekdays, ...cells);
    }));
  }

  dayCell(date, counts, most) {
    const day = (date - this.firstDay) / DAY, count = counts[day];
    const cell = element("button", { className: "day", disabled: count === undefined }, element("small", {}, date.getUTCDate()));
    if (cell.disabled) return cell;
    const from = Math.max(this.midnights[day], this.span[0]), to = Math.min(this.midnights[day + 1], this.span[1]);
    const missing = total(clipped(this.gaps, from, to)), bad = below(this.badFiles, to) - below(this.badFiles, from);
    if (missing >= to - from) {
      cell.classList.add("missing");
      cell.append("–");
    } else {
      cell.style.background = `color-mix(in srgb, #175a94 ${percent(count / most)}, #e3eef7)`;
      cell.classList.toggle("dark", count / most > 0.6);
      cell.classList.toggle("flawed", missing > 0 || bad > 0);
      cell.append(count < 10000 ? count : `${Math.round(count / 1000)}k`);
    }
    const flaws = [...(missing ? [`${lasting(missing)} missing`] : []), ...(bad ? [counted(bad, "bad file")] : [])];
    cell.title = `${this.dateText(from)}: ${[counted(count, "event"), ...flaws].join(", ")}`;
    const chosen = !this.whole && this.from >= from && this.to <= to;
    cell.ariaPressed = chosen;
    cell.onclick = () => (chosen ? this.select(...this.span) : this.select(from, to));
    return cell;
  }

  /** Round times of the camera's clock that cut the selection into at most so many steps, and that step. */
  roundTimes(most) {
    const step = STEPS.find((each) => (this.to - this.from) / each <= most) ?? STEPS.at(-1), times = [];
    for (let day = Math.max(below(this.midnights, this.from + 1) - 1, 0); this.midnights[day] < this.to; day += Math.ceil(step / DAY)) {
      const midnight = this.midnights[day], stop = Math.min(this.midnights[day + 1], this.to);
      if (step >= DAY) times.push(midnight);
      else for (let time = midnight + Math.max(Math.floor((this.from - midnight) / step), 0) * step; time < stop; time += step) {
        if (this.midnights[day + 1] - time > step / 2) times.push(time);
      }
    }
    return [times, step];
  }

  place(from, to) {
    const share = (time) => Math.min(Math.max((time - this.from) / (this.to - this.from), 0), 1);
    return { left: percent(share(from)), width: percent(share(to) - share(from)) };
  }

  /** Single events where there is room for them, and counts where there is not. */
  drawTimeline() {
    const { start, length, area } = this.events;
    let bars;
    if (this.chosen.length <= MOST_BARS) {
      const largest = Math.max(...this.chosen.map((i) => area[i]));
      bars = this.chosen.map((i) => element("button", {
        title: `${this.timeText(start[i])}, ${lasting(length[i])}`,
        style: { ...this.place(start[i], start[i] + length[i]), "--level": percent(0.15 + 0.85 * Math.sqrt(area[i] / largest)) },
        onclick: () => this.showDetails(i),
      }));
      this.parts.barMeaning.textContent = "An event: taller is larger";
    } else {
      const [times, step] = this.roundTimes(MOST_BARS), edges = [...times, this.to], starts = this.chosen.map((i) => start[i]);
      const counts = times.map((from, bar) => below(starts, edges[bar + 1]) - below(starts, from)), most = Math.max(...counts, 1);
      bars = times.map((from, bar) => element("button", {
        title: `${this.periodText(from, edges[bar + 1])}: ${counted(counts[bar], "event")}`,
        style: { ...this.place(from, edges[bar + 1]), "--level": percent(counts[bar] && Math.max(counts[bar] / most, 0.03)) },
        onclick: () => this.select(from, edges[bar + 1]),
      }));
      this.parts.barMeaning.textContent = `Events in ${lasting(step)}, up to ${number(most)}: click to look closer`;
    }
    this.parts.timeline.replaceChildren(...bars);
  }

  drawCoverage() {
    const grain = (this.to - this.from) / 1500, gaps = meeting(this.gaps, this.from, this.to);
    const marks = (periods, className) => {
      const joined = [];  // what would fall on the same pixel
      for (const [from, to] of meeting(periods, this.from, this.to)) {
        if (joined.length && from - joined.at(-1)[1] < grain) joined.at(-1)[1] = Math.max(to, joined.at(-1)[1]);
        else joined.push([from, to]);
      }
      return joined.map(([from, to]) => element("i", { className, title: this.periodText(from, to), style: this.place(from, to) }));
    };
    const bad = marks(this.badFiles.map((time) => [time, time + 1]), "bad");
    for (const mark of bad) mark.style.width = "";
    this.parts.coverage.replaceChildren(...marks(this.unjudged, "unjudged"), ...marks(gaps, "gap"), ...bad);

    const [times, step] = this.roundTimes(this.parts.calendar.hidden ? 6 : 10);
    const label = (time) =>
      step >= 28 * DAY ? this.dateText(time) : this.midnights.includes(time) ? this.dayText(time) : step < MINUTE ? this.secondText(time) : this.minuteText(time);
    this.parts.axis.replaceChildren(...times.filter((time) => time >= this.from && time < this.to - (this.parts.calendar.hidden ? 160 : 80) * grain)
      .map((time) => element("span", { style: { left: this.place(time, time).left } }, label(time))));

    const longest = [...gaps].sort((a, b) => b[1] - b[0] - (a[1] - a[0])).slice(0, LISTED_GAPS);
    this.parts.gaps.hidden = !gaps.length;
    this.parts.gaps.replaceChildren(
      element("b", {}, `${counted(gaps.length, "gap")}${gaps.length > LISTED_GAPS ? `, the longest ${LISTED_GAPS}` : ""}:`),
      ...longest.map(([from, to]) => element("span", { className: "badge failed" }, `${this.periodText(from, to)} (${lasting(to - from)})`)),
    );
  }

  picture(i, tallest) {
    const box = ([top, left, bottom, right]) => element("i", {
      className: "box",
      style: { top: percent(top), left: percent(left), height: percent(bottom - top), width: percent(right - left) },
    });
    const own = this.pictures[i];
    if (own) return this.frame(tallest, element("img", { src: own.image, alt: "The event" }), ...own.boxes.map(box));
    const path = this.events.box.slice(4 * i, 4 * i + 4).map((edge, side) => edge / this.size[side % 2]);
    const frame = this.frame(tallest, ...this.sceneImages(), box(path), element("small", {}, "Place only"));
    frame.classList.add("faded");
    return frame;
  }

  fileText(i) {
    const { files, file, second } = this.events;
    return [element("bdi", {}, files[file[i]]), ` at ${Math.floor(second[i] / 60)}:${String(second[i] % 60).padStart(2, "0")}`];
  }

  drawGallery(page) {
    const { start, length, mix, mixes } = this.events, first = page * PAGE, shown = this.chosen.slice(first, first + PAGE);
    this.page = page;
    this.parts.previous.disabled = page === 0;
    this.parts.next.disabled = first + PAGE >= this.chosen.length;
    this.parts.count.textContent = shown.length ? `${number(first + 1)} to ${number(first + shown.length)} of ${number(this.chosen.length)}` : "none";
    this.parts.gallery.replaceChildren(...shown.map((i) => element(
      "button", { onclick: () => this.showDetails(i) },
      this.picture(i, 260),
      element("span", {}, element("b", {}, this.timeText(start[i])), ` · ${lasting(length[i])}`),
      element("span", { className: "note" }, ...(mixes[mix[i]].length ? [mixes[mix[i]].join(", "), " · "] : []), ...this.fileText(i)),
    )));
  }

  showDetails(i) {
    const { start, length, area, mix, mixes, prefix } = this.events, dialog = document.getElementById("details");
    const rows = [
      ["When", `${this.periodText(start[i], start[i] + length[i])} (${this.zone})`],
      ["Length", lasting(length[i])],
      ["Size", `${number(area[i])} pixels at most, ${+((100 * area[i]) / this.size[0] / this.size[1]).toPrecision(2)}% of the picture`],
      ...(mixes[mix[i]].length ? [["Regions", mixes[mix[i]].join(", ")]] : []),
      ["Recording", ...this.fileText(i)],
      ["Event id", `${prefix}_${new Date(start[i]).toISOString().replace(/[-:]/g, "")}`],
    ].map(([name, ...value]) => element("tr", {}, element("td", {}, name), element("td", {}, ...value)));
    dialog.querySelector("div").replaceChildren(element("h3", {}, this.name), this.picture(i, 400), element("table", {}, ...rows));
    dialog.showModal();
  }
}

const waiting = new Map(JSON.parse(document.getElementById("data").textContent).map((data, i) => [`view-${i}`, data]));
const more = document.getElementById("more");

function draw(ids) {
  for (const id of ids.filter((each) => waiting.has(each))) {
    document.getElementById("views").append(new View(waiting.get(id), id).node);
    waiting.delete(id);
  }
  more.hidden = !waiting.size;
  more.textContent = `Show more (${number(waiting.size)} left)`;
}

function followLink() {
  draw([location.hash.slice(1)]);
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

more.onclick = () => draw([...waiting.keys()].slice(0, VIEWS_AT_ONCE));
window.onbeforeprint = () => draw([...waiting.keys()].slice(0, 10 * VIEWS_AT_ONCE));
window.onhashchange = followLink;
more.onclick();
followLink();
