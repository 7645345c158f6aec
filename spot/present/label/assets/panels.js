// The list of videos, the selected object's fields, and the lines of text round the picture.

const VIDEOS_SHOWN = 200;

function paintVideos() {
  const wanted = byId("filter").value.trim().toLowerCase();
  // The page knows more of the open video than the server's list does.
  const own = app.video && { objects: app.video.objects.length, places: app.review.open.length, share: app.video.state.share };
  const matching = app.videos.map((video, number) => ({ ...video, ...(number === app.number && own), number })).filter(({ id }) => id.toLowerCase().includes(wanted));
  const first = Math.max(matching.findIndex(({ number }) => number === app.number) - VIDEOS_SHOWN / 2, 0);
  const shown = matching.slice(first, first + VIDEOS_SHOWN).map((video) => [video.number, video.id, ...videoState(video)]);
  const list = byId("videos");
  const key = JSON.stringify([shown, app.number, matching.length]);
  if (list.key === key) return;
  list.key = key;
  list.replaceChildren();
  fill(list, {}, [
    shown.map(([number, id, kind, words]) =>
      html("button", { class: kind, "aria-current": number === app.number, onclick: () => openVideo(number) }, userText(id), html("small", {}, words))),
    matching.length > shown.length && note(`${whole(matching.length - shown.length)} more; the filter finds them.`),
    !matching.length && note("No video matches."),
  ]);
}

// Its kind, which is its colour, and its words.
function videoState({ problem, objects, places, share, has_prompts, has_truth }) {
  if (problem) return ["lost", "cannot be opened"];
  if (objects == null && (has_prompts || has_truth)) return ["tracked", has_prompts ? "has boxes" : "has truth"];
  if (!objects) return ["bare", "no boxes yet"];
  const progress = share != null ? "tracking" : places ? `${places} to see` : "done";
  return [share != null ? "tracked" : places ? "place" : "prompted", `${counted(objects, "object")}, ${progress}`];
}

function paintHeader() {
  const { video, player } = app;
  const state = video?.state;
  show("title", app.videos[app.number]?.id);
  show("problems", video && (video.trouble ?? state.problems.join("\n")));
  show("status", video && !video.trouble && status(video));
  byId("status").className = video && !video.saving && state.share == null ? "prompted" : "tracked";
  if (document.activeElement !== byId("frame")) byId("frame").value = player?.wanted ?? "";
  show("length", video && `of ${state.is_counted ? "" : "about "}${state.length - 1} \u00b7 ${clock(player.wanted / state.rate)}`);
  show("file", fileInWords(state?.file));
  show("scale", state?.scale && `Scale: ${state.scale} pixels a unit`);
}

function fileInWords(file) {
  if (!file) return "Every edit is saved at once.";
  return file.endsWith(".prompts.csv") ? `Boxes: ${file}` : `The boxes are from ${file}, which stays as it is. Edits go to a copy.`;
}

function status({ saving, objects, state }) {
  if (saving) return "Saving\u2026";
  if (state.is_compiling) return "Saved. Compiling the tracker, which happens once\u2026";
  if (state.share != null) return `Saved. Tracking, ${Math.floor(100 * state.share)}%`;
  return objects.length > 0 && "Saved and tracked";
}

function paintObject() {
  const { video, player } = app;
  const object = video?.selected;
  byId("selected").hidden = !object;
  byId("no-object").hidden = Boolean(object);
  if (!object) return;
  byId("selected").style.setProperty("--colour", video.colour(object));
  for (const [id, value] of [["name", object.id], ["label", object.label]]) {
    if (document.activeElement !== byId(id)) byId(id).value = value ?? "";
  }
  show("row", rowInWords(video.rowAt(object, player.frame)));
}

function rowInWords(row) {
  if (!row) return "It has no box on this frame.";
  const words = { prompted: "Your box", gone: "Marked as gone", lost: "Lost", occluded: "Occluded", tracked: "Tracked" }[row.state];
  const confidence = ["tracked", "occluded"].includes(row.state) ? `, confidence ${row.confidence.toFixed(2)}` : "";
  const sides = row.box ? `\n${row.box.map((side) => side.toFixed(1)).join(", ")}` : "";
  return `${words}${confidence}${row.isFinal ? "" : " (preview)"}${sides}`;
}

function listenToFields() {
  const onChange = (id, change) => {
    byId(id).onchange = ({ target }) => app.video && change(target.value.trim().normalize(), app.video);
    byId(id).onfocus = ({ target }) => target.select();
    byId(id).onblur = redraw;
  };
  onChange("name", (id, video) => {
    if (!id || !video.selected || id === video.selectedId) return;
    if (video.objects.some((other) => other.id === id)) return tell(`Another object is named ${id}.`);
    if (video.change(video.selected, { id }, app.player.frame)) video.select(id);
  });
  onChange("label", (label, video) => video.selected && video.change(video.selected, { label: label || null }, app.player.frame));
  onChange("frame", (text) => /^\d+$/.test(text) && app.player.seek(Number(text)));
  byId("label").addEventListener("focus", () => {
    const labels = new Set(app.video.objects.map(({ label }) => label).filter(Boolean));
    byId("labels").replaceChildren(...[...labels].map((value) => html("option", { value })));
  });
  byId("filter").oninput = paintVideos;
}
