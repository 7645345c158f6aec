// The table of videos. Only one page of it is ever in the document, so its length does not matter.

const PAGE_ROWS = 25;
const MOST_META_COLUMNS = 3;
const FIRST_TIMELINES = 50;
const natural = new Intl.Collator("en", { numeric: true }).compare;

class VideoTable {
  constructor(content) {
    const { videos, timelines } = (this.content = content);
    this.columns = videoColumns(content);
    this.all = videos.video_id.map((_, row) => row);
    this.words = this.all.map((row) =>
      [videos.video_id[row], videos.status[row], videos.error[row], ...videos.meta[row].map((pair) => pair.join("="))].join("\n").toLowerCase());
    this.cells = fromBase64(timelines.cells);
    this.tracks = this.all.map(() => []);
    let offset = 0;
    timelines.video.forEach((row, track) => {
      this.tracks[row].push({ id: timelines.object_id[track], offset });
      offset += timelines.bins[row];
    });
    const { video, object_id, success_auc } = content.object_scores;
    this.scores = new Map();
    video.forEach((row, place) => this.scores.set(row, (this.scores.get(row) ?? new Map()).set(object_id[place], success_auc[place])));

    this.search = html("input", { type: "search", placeholder: "Filter by id, status, error or manifest column",
      "aria-label": "Filter", oninput: () => this.filter() });
    this.pager = html("span", { class: "controls", style: "margin: 0" });
    this.body = html("div");
    this.element = section("videos", "Videos",
      note("Worst first. A heading sorts, and an id opens ", timelines.video.length ? "each object's confidence over time." : "details."),
      html("div", { class: "controls" }, this.search, this.pager), this.body);

    // Without truth, the tracker's own doubt is the best guide to the worst videos.
    this.sorted = this.columns.find(({ name }) => name === "success_auc") ?? this.columns.find(({ name }) => name === "in_doubt") ?? this.columns[0];
    this.direction = this.sorted.name === "in_doubt" ? -1 : 1;
    this.open = new Set();
    this.sort();
    this.open.add(this.all.find((row) => this.tracks[row].length));
    this.filter();
  }

  sort() {
    const { values, format } = this.sorted;
    const compare = format ? (a, b) => a - b : natural;
    this.all.sort((a, b) => values[a] == null || values[b] == null
      ? (values[a] == null) - (values[b] == null)
      : this.direction * compare(values[a], values[b]));
  }

  filter(chosen = null) {
    const wanted = this.search.value.trim().toLowerCase();
    this.chosen = chosen;
    this.rows = this.all.filter((row) => (chosen ? chosen.has(row) : this.words[row].includes(wanted)));
    this.show(0);
  }

  only(rows) {
    this.search.value = "";
    if (rows.length === 1) this.open.add(rows[0]);
    this.filter(new Set(rows));
    this.element.scrollIntoView();
    this.body.querySelector("tr.video button").focus({ preventScroll: true });
  }

  show(first) {
    const page = this.rows.slice(first, first + PAGE_ROWS);
    // The buttons are made anew, so the keyboard's place has to be handed on.
    const refocus = (label) => ([...this.pager.querySelectorAll("button:enabled")].find((each) => each.textContent === label) ?? this.search).focus();
    const button = (label, act, disabled) => html("button", { disabled, onclick: () => [act(), refocus(label)] }, label);
    const turn = (label, to) => button(label, () => this.show(to), to < 0 || to >= this.rows.length);
    this.pager.replaceChildren();
    fill(this.pager, {}, [
      this.chosen && button("Show all", () => this.filter()),
      page.length ? `${whole(first + 1)}\u2013${whole(first + page.length)} of ${whole(this.rows.length)}` : "No video matches",
      this.rows.length > PAGE_ROWS && [turn("Previous", first - PAGE_ROWS), turn("Next", first + PAGE_ROWS)],
    ]);
    this.body.replaceChildren(scrolling(
      html("thead", {}, html("tr", {}, this.columns.map((column) => this.heading(column)))),
      html("tbody", {}, page.map((row) => [this.line(row), this.open.has(row) && this.detail(row)]))));
  }

  heading(column) {
    const order = column === this.sorted && (this.direction > 0 ? "ascending" : "descending");
    return html("th", { class: !column.format && "left", "aria-sort": order }, link(() => {
      this.direction = column === this.sorted ? -this.direction : 1;
      this.sorted = column;
      this.sort();
      this.filter(this.chosen);
      this.body.querySelector("[aria-sort] button").focus();
    }, column.title));
  }

  line(row) {
    const toggle = () => {
      if (this.open.delete(row)) return line.nextSibling.remove();
      this.open.add(row);
      line.after(this.detail(row));
    };
    const line = html("tr", { class: "video" }, this.columns.map(({ name, values, format }) => {
      if (format) return html("td", {}, format(values[row]));
      const text = name === "status" ? badge(values[row]) : userText(values[row]);
      return html("td", { class: "left" }, name === "video_id" ? link(toggle, text) : text);
    }));
    return line;
  }

  detail(row) {
    const { videos, timelines } = this.content;
    const facts = [videos.url[row], videos.width[row] && `${videos.width[row]}\u00d7${videos.height[row]}`,
      ...videos.meta[row].map((pair) => pair.join("="))];
    return html("tr", { class: "detail" }, html("td", { colspan: this.columns.length }, html("div", {},
      note(userText(facts.filter(Boolean).join(" \u00b7 "))),
      videos.error[row] && html("p", {}, userText(videos.error[row])),
      (this.tracks[row].length > 0 || this.scores.has(row)) && this.timelines(row, FIRST_TIMELINES),
      timelines.video.length === timelines.limit && this.tracks[row].length < videos.objects[row] &&
        note(`The report holds the confidence of the run's first ${whole(timelines.limit)} objects only.`))));
  }

  // Each object's strip and score. The truth may have objects that were never tracked.
  timelines(row, most) {
    const { videos, compared, timelines: { bins, levels, ranks, wrong } } = this.content;
    const frameOf = (bin) => videos.first_frame[row] + Math.ceil((bin * decodedFrames(videos, row)) / bins[row]);
    const describe = ({ state, confidence, isWrong }) => (state ? `${state}, confidence ${confidence}${isWrong ? ", wrong" : ""}` : "no row");
    const strip = (offset) => {
      const cells = Array.from(this.cells.subarray(offset, offset + bins[row]), (cell) =>
        ({ state: ranks[Math.floor((cell % wrong) / (levels + 1))], confidence: ((cell % wrong) % (levels + 1)) / levels, isWrong: cell >= wrong }));
      return confidenceStrip(cells, (bin) => `frame ${frameOf(bin)}: ${describe(cells[bin])}`);
    };
    const offsets = new Map(this.tracks[row].map(({ id, offset }) => [id, offset]));
    const scores = this.scores.get(row) ?? new Map();
    const ids = [...new Set([...offsets.keys(), ...scores.keys()])].sort(natural);
    const marks = [...ranks.slice(1), ...(compared.includes(row) ? ["wrong"] : [])];
    const names = { left: "left the picture", wrong: "wrong, by the truth" };
    const element = html("div", { tabindex: -1 },
      offsets.size > 0 && legend(marks.map((mark) => ({ name: names[mark] ?? mark, colour: `var(--${mark})` })), "Height is confidence"),
      html("div", { class: "timelines" },
        ids.slice(0, most).map((id) => [
          html("span", { class: "name" }, userText(id), scores.has(id) && html("small", {}, `AUC ${fixed(3)(scores.get(id))}`)),
          offsets.has(id) ? strip(offsets.get(id)) : html("span")]),
        offsets.size > 0 && [html("span", { class: "axis" }, "frame"), html("div", { class: "axis" }, [0, 1, 2, 3, 4].map((quarter) =>
          html("span", {}, videos.first_frame[row] + Math.round((quarter * (decodedFrames(videos, row) - 1)) / 4))))]),
      ids.length > most && link(() => {
        const longer = this.timelines(row, 4 * most);
        element.replaceWith(longer);
        longer.focus({ preventScroll: true });
      }, `More of its ${whole(ids.length)} objects`));
    return element;
  }
}

// A column without a `format` holds text. Columns with nothing in them are left out.
function videoColumns({ videos, variant, auc_by_variant }) {
  const own = (name, title, format) => ({ name, title, format, values: videos[name] });
  const metaKeys = [...new Set(videos.meta.flatMap((pairs) => pairs.map(([key]) => key)))].slice(0, MOST_META_COLUMNS);
  const signed = orDash((value) => `${value < 0 ? "\u2212" : "+"}${fixed(3)(Math.abs(value))}`);
  return [
    own("video_id", "Video"),
    own("status", "Status"),
    ...metaKeys.map((key) => ({ title: key, values: videos.meta.map((pairs) => new Map(pairs).get(key)) })),
    { title: "Frames", format: whole, values: videos.status.map((_, row) => decodedFrames(videos, row)) },
    own("objects", "Objects", whole),
    own("in_doubt", "In doubt", percent),
    ...["overlap_50", "centre_error", "hota"].map((name) => own(name, FIGURES[name].title, FIGURES[name].format)),
    own("success_auc", auc_by_variant.length ? `AUC, ${variant}` : FIGURES.success_auc.title, fixed(3)),
    ...auc_by_variant.map(([name, values]) => ({
      title: `Change in AUC with ${name}`,
      format: signed,
      values: values.map((value, row) => (value == null || videos.success_auc[row] == null ? null : value - videos.success_auc[row])),
    })),
  ].filter(({ name, values }) => name === "video_id" || values.some((value) => value != null));
}

