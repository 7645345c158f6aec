// The parts about the whole run: totals, trust, failures and variants.

const decodedFrames = (videos, row) =>
  videos.last_frame[row] == null ? null : videos.last_frame[row] + 1 - videos.first_frame[row];

// Of the rows in which an object should be in the picture.
const share = ({ prompted, sure, unsure, lost }, count) => count / (prompted + sure + unsure + lost);

function tiles({ videos, rows, summary, variant, cpu_seconds }) {
  const tile = (title, value, remark) =>
    html("div", { class: "tile" }, html("span", {}, title), html("b", {}, value), html("span", {}, remark));
  const outcomes = ["ok", "partial", "failed"]
    .map((status) => [videos.status.filter((each) => each === status).length, status])
    .filter(([count]) => count).map(([count, status]) => `${whole(count)} ${status}`);
  const frames = sum(videos.status.map((_, row) => decodedFrames(videos, row)));
  const trackers = sum(summary.map((row) => row.seeds));
  const speed = trackers > 1 ? `once, for ${trackers} trackers` : cpu_seconds ? `${whole(frames / cpu_seconds)} a CPU-second` : null;
  const own = summary.find((row) => row.variant === variant);
  return html("div", { class: "tiles" },
    tile("Videos", whole(videos.status.length), outcomes.join(", ")),
    rows.prompted > 0 && [
      tile("Frames decoded", whole(frames), speed),
      tile("Objects", whole(sum(videos.objects)), rows.objects_left > 0 && `${whole(rows.objects_left)} left the picture`),
      tile("Followed", percent(share(rows, rows.sure + rows.prompted)), `${percent(share(rows, rows.unsure + rows.lost))} in doubt`),
    ],
    own.success_auc != null &&
      tile("Success AUC", fixed(3)(own.success_auc), `on ${counted(own.videos_scored, "video")} with truth`));
}

function trustSection({ rows, summary, variant, places, failed_and_scored }) {
  const own = summary.find((row) => row.variant === variant);
  const boxes = rows.sure + rows.unsure;
  const strong = (text) => html("b", {}, text);
  const roughly = (value) => (value > 0.995 ? "nearly all" : `about ${Math.round(100 * value)}%`);
  if (!(boxes > 0)) return null;
  return section("trust", "How far to trust it",
    own.overlap_50 != null && html("p", {}, "Against the truth, ", strong(`${percent(own.overlap_50)} of the labelled boxes were found`),
      own.videos_scored > 1 ? `, as a mean over ${counted(own.videos_scored, "video")}.` : ".",
      failed_and_scored > 0 && ` That includes ${counted(failed_and_scored, "failed video")}, in which none were.`),
    html("p", {}, `The tracker placed ${whole(boxes)} ${boxes === 1 ? "box" : "boxes"}. By its own confidence, `,
      strong(`${roughly(rows.expected_right_thousandths / 1000 / boxes)} of them are right`), ", which means that they overlap their object by half or more. ",
      own.overlap_50 == null && "No truth has checked this, and the tracker does not notice when it slips cleanly onto a look-alike. A truth column in the manifest adds scores."),
    html("p", {}, "Objects were ", strong(`in doubt for ${percent(share(rows, rows.unsure + rows.lost))} of the time`),
      `: lost for ${percent(share(rows, rows.lost))}, and for ${percent(share(rows, rows.unsure))} hidden or in a box that is more likely wrong than right. `,
      rows.left > 0 && "An object that was last seen at the picture's edge is taken to have left, and is not counted while it is away. ",
      places === 0 && "No place is worth another box."),
    own.success_auc == null && settingsDetails(summary));
}

const settingsDetails = (summary) => summary.some((row) => row.settings.length) && html("details", {}, html("summary", {}, "Settings"),
  summary.map((row) => html("p", {}, html("b", {}, userText(row.variant)), " ", userText(row.settings.map((pair) => pair.join("=")).join(" ")))));

function failuresSection({ videos, causes }, videoTable) {
  if (!causes.length) return null;
  const shown = causes.slice(0, 50);
  return section("failures", "Failures and problems",
    note("Grouped by cause, with the first video's message.",
      causes.length > shown.length && ` The ${shown.length} commonest of ${whole(causes.length)} causes are shown.`),
    scrolling(shown.map((rows) => html("tr", {},
      html("td", { class: "left" }, link(() => videoTable.only(rows),
        rows.length > 1 ? counted(rows.length, "video") : userText(videos.video_id[rows[0]]))),
      html("td", { class: "left" }, badge(videos.status[rows[0]])),
      html("td", { class: "left message" },
        html("div", { class: "clamped" }, userText(videos.error[rows[0]])))))));
}

function accuracySection({ summary, thresholds, videos, failed_and_scored }) {
  const scored = summary.filter((row) => row.success_auc != null).sort((a, b) => b.success_auc - a.success_auc);
  if (!scored.length) return null;
  const failedUnscored = videos.status.filter((status) => status === "failed").length - failed_and_scored;
  const leftOut = Math.max(...scored.map((row) => row.boxes_before_prompt ?? 0));
  const several = scored.length > 1;
  const names = Object.keys(FIGURES)
    .filter((name) => scored.some((row) => row[name] != null) && (several || !name.startsWith("rank_")));
  const cell = (row, name) => {
    const { format, better } = FIGURES[name];
    const values = scored.map((other) => other[name]).filter((value) => value != null);
    const best = row[name] != null && values.every((value) => better * (row[name] - value) >= 0) && new Set(values).size > 1;
    const spread = row[`${name}_std`];
    return html("td", { class: best && "best" }, format(row[name]), spread != null && html("small", {}, ` \u00b1${format(spread)}`));
  };
  const plotted = scored.slice(0, SERIES_COLOURS.length);
  const series = (points) => plotted.map((row, place) =>
    ({ name: row.variant, colour: SERIES_COLOURS[place], points: points(row).filter(([x, y]) => x != null && y != null) }));
  const pairs = (xs, ys) => (xs ?? []).map((x, index) => [x, ys?.[index]]);
  const reliability = series((row) => pairs(row.reliability_confidence, row.reliability_accuracy));
  return section("accuracy", several ? "Variants compared" : "Accuracy",
    note("Prompted boxes are left out. Lost boxes count as misses, but have no centre error.",
      failed_and_scored > 0 && ` The labels of ${counted(failed_and_scored, "failed video")} count as misses too.`,
      failedUnscored > 0 && ` The figures leave out ${counted(failedUnscored, "failed video")} without usable truth.`,
      leftOut > 0 && ` Labels with no prompt before them (${several ? "up to " : ""}${whole(leftOut)}) count only in HOTA, MOTA and IDF1.`,
      scored.some((row) => row.seeds > 1) && " Figures are the mean and standard deviation over seeds.",
      scored.length > plotted.length && ` The best ${plotted.length} variants are plotted.`),
    scrolling(
      html("tr", {}, html("th", { class: "left" }, "Variant"), names.map((name) => html("th", {}, FIGURES[name].title))),
      scored.map((row, place) => html("tr", {},
        html("td", { class: "left" },
          html("span", { class: "swatch", style: `--colour: ${SERIES_COLOURS[place] ?? "transparent"}` }), userText(row.variant)),
        names.map((name) => cell(row, name))))),
    html("div", { class: "charts" },
      lineChart({ title: "Success", xTitle: "overlap threshold", yTitle: "share of boxes above it", xMax: 1,
        series: series((row) => pairs(thresholds.overlap, row.success_curve)) }),
      lineChart({ title: "Precision", xTitle: "centre error, px", yTitle: "share of boxes within it", xMax: thresholds.pixels.at(-1),
        series: series((row) => pairs(thresholds.pixels, row.precision_curve)) }),
      reliability.some(({ points }) => points.length) &&
        lineChart({ title: "Reliability", xTitle: "confidence", yTitle: "share of boxes that are right", xMax: 1, diagonal: true,
          series: reliability })),
    settingsDetails(summary));
}
