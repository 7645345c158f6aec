// Everything that a key or a button does. The keys are CVAT's where it has one.

const JUMP_FRAMES = 10;

const hasVideo = () => Boolean(app.player?.picture);
const hasObject = () => hasVideo() && Boolean(app.video.selected);
const ownPrompt = () => app.video.selected.prompts.find(([frame]) => frame === app.player.frame);
const setOwnPrompt = (box) => app.video.setPrompt(app.video.selected, app.player.frame, box);

function toPrompt(direction) {
  const frames = app.video.selected.prompts.map(([frame]) => frame).filter((frame) => direction * (frame - app.player.wanted) > 0);
  if (frames.length) app.player.seek(frames.at(direction > 0 ? 0 : -1));
}

function selectNext(direction) {
  const { objects, selected } = app.video;
  const place = selected ? objects.indexOf(selected) + direction : Math.min(direction, 0);
  app.video.select(objects.at(place % objects.length)?.id ?? null);
}

function travel(from, to) {
  const frame = app.video.travel(app.video[from], app.video[to]);
  if (frame != null) app.player.seek(frame);
}

function toggleGone() {
  if (ownPrompt()?.[1] === null) return setOwnPrompt(undefined);
  if (app.video.selected.prompts[0]?.[0] < app.player.frame) return setOwnPrompt(null);
  tell("An object can only be marked as gone after a box that you drew or accepted.");
}

function zoom(factor) {
  app.stage.zoomBy(factor);
  app.stage.lookAtSelected();
}

function escape() {
  if (app.gestures.tool || app.gestures.drag) return app.gestures.cancel();
  app.review.leave();
  app.video.select(null);
}

// `button` is [the id of its row, its text or a function that gives it]. `can` is by default `hasVideo`.
const COMMANDS = {
  Frames: [
    { keys: ["C"], title: `${JUMP_FRAMES} frames back`, run: () => app.player.step(-JUMP_FRAMES), button: ["steps", "\u00ab"] },
    { keys: ["D", "ArrowLeft"], title: "Previous frame", run: () => app.player.step(-1), button: ["steps", "\u2039"] },
    { keys: ["Space"], title: "Play or pause", run: () => app.player.togglePlay(), button: ["steps", () => (app.player?.isPlaying ? "Pause" : "Play")] },
    { keys: ["F", "ArrowRight"], title: "Next frame", run: () => app.player.step(1), button: ["steps", "\u203a"] },
    { keys: ["V"], title: `${JUMP_FRAMES} frames on`, run: () => app.player.step(JUMP_FRAMES), button: ["steps", "\u00bb"] },
    { keys: ["E"], title: "The object's previous prompt", can: hasObject, run: () => toPrompt(-1) },
    { keys: ["R"], title: "The object's next prompt", can: hasObject, run: () => toPrompt(1) },
    { keys: ["Home"], title: "First frame", run: () => app.player.seek(0) },
    { keys: ["End"], title: "Last frame", run: () => app.player.seek(Infinity) },
    { keys: ["`"], title: "Type a frame's number", run: () => byId("frame").focus() },
    { keys: ["PageUp"], title: "Previous video", can: () => app.number > 0, run: () => openVideo(app.number - 1) },
    { keys: ["PageDown"], title: "Next video", can: () => app.number + 1 < app.videos.length, run: () => openVideo(app.number + 1) },
  ],
  Boxes: [
    { keys: ["N"], title: "Draw a new object", run: () => app.gestures.choose("new"), button: ["tools", "New"], isOn: () => app.gestures.tool === "new" },
    { keys: ["K"], title: "Accept the box here as a prompt, or take the prompt back", can: () => hasVideo() && Boolean(app.stage.selectedBox),
      run: () => setOwnPrompt(ownPrompt() ? undefined : app.stage.selectedBox), button: ["object-buttons", () => (hasObject() && ownPrompt()?.[1] ? "Take back" : "Accept")] },
    { keys: ["Shift+N"], title: "Draw the selected object's box anew", can: hasObject, run: () => app.gestures.choose("redraw"),
      button: ["object-buttons", "Redraw"], isOn: () => app.gestures.tool === "redraw" },
    { keys: ["O"], title: "Mark the object as gone from here, or take that back", can: hasObject, run: toggleGone,
      button: ["object-buttons", "Gone"], isOn: () => hasObject() && ownPrompt()?.[1] === null },
    { keys: ["Delete", "Backspace"], title: "Delete the object", can: hasObject,
      run: () => app.video.change(app.video.selected, { prompts: [] }, app.player.frame), button: ["object-buttons", "Delete"] },
    { keys: ["F2"], title: "Name the object; Tab leads on to its label", can: hasObject, run: () => { paintObject(); byId("name").focus(); } },
    { keys: ["ArrowUp"], title: "Select the previous object", run: () => selectNext(-1) },
    { keys: ["ArrowDown"], title: "Select the next object", run: () => selectNext(1) },
    { keys: ["Escape"], title: "Cancel, or select nothing", run: escape },
    { keys: ["Ctrl+Z"], title: "Undo", can: () => app.video?.done.length > 0, run: () => travel("done", "undone"), button: ["tools", "Undo"] },
    { keys: ["Ctrl+Shift+Z", "Ctrl+Y"], title: "Redo", can: () => app.video?.undone.length > 0, run: () => travel("undone", "done"), button: ["tools", "Redo"] },
    { keys: ["Ctrl+S"], title: "Not needed: every edit is saved at once", run: () => tell("Every edit is saved at once.") },
  ],
  "Review and view": [
    { keys: ["G"], title: "Go to the next place worth a look", can: () => hasVideo() && app.video.objects.length > 0, run: () => app.review.next(), button: ["review-buttons", "Next place"] },
    { keys: ["Shift+G"], title: "Go back to the last place", can: () => app.review.seen.length > 0, run: () => app.review.back(), button: ["review-buttons", "Back"] },
    { keys: ["+", "="], title: "Zoom in, on the selected box if there is one", run: () => zoom(1.5) },
    { keys: ["-"], title: "Zoom out", run: () => zoom(1 / 1.5) },
    { keys: ["0"], title: "Show the whole picture", can: () => app.stage.zoom > 1 || Boolean(app.stage.centre), run: () => app.stage.fit(), button: ["tools", "Fit"] },
    { keys: ["B"], title: "Brighten, in four steps", run: () => app.player.cycleBrightness(),
      button: ["tools", () => `Brighten${app.player?.brighten ? ` ${app.player.brighten}` : ""}`], isOn: () => app.player?.brighten > 0 },
    { keys: ["H"], title: "Hide or show the boxes", run: () => (app.stage.areBoxesHidden = !app.stage.areBoxesHidden) },
    { keys: ["M"], title: "Set the scale from a line of known length", run: () => app.gestures.choose("measure"), button: ["tools", "Scale"], isOn: () => app.gestures.tool === "measure" },
    { keys: ["?", "F1"], title: "Show these keys", can: () => true, run: () => byId("help").showModal(), button: ["tools", "Keys"] },
  ],
};
const MOUSE = [
  ["Drag", "Draw a new object, or move or resize a box"],
  ["Shift+Drag", "Draw the selected object's box anew"],
  ["Right drag", "Pan; so does a drag with Alt"],
  ["Wheel", "Zoom the picture, or over the ruler the timelines"],
];
const KEY_SIGNS = { ArrowLeft: "\u2190", ArrowUp: "\u2191", ArrowRight: "\u2192", ArrowDown: "\u2193", Escape: "Esc", Delete: "Del" };

const commands = Object.values(COMMANDS).flat();
const keyCap = (key) => html("kbd", {}, KEY_SIGNS[key] ?? key);
const canRun = ({ can = hasVideo }) => can();

// A key that is pressed just after a step or a jump is meant for the frame that is on its way.
async function perform(command) {
  if (COMMANDS.Boxes.includes(command) && app.player) {
    app.player.isPlaying = false;
    if (app.player.loading) await app.player.loading;
  }
  if (canRun(command)) command.run();
  redraw();
}

// A letter of another alphabet counts as the Latin one on the same key.
function keyOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  const isLetter = /^\p{L}$/u.test(key);
  const name = key === " " ? "Space" : /^[a-z]$/i.test(key) ? key.toUpperCase() : isLetter ? code.replace("Key", "") : key;
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && isLetter ? "Shift+" : ""}${name}`;
}

function listenToKeys() {
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (document.querySelector("dialog[open]") || event.altKey || event.isComposing) return;
    if (target.matches("input")) {
      if (key === "Escape") target.value = { name: app.video?.selectedId, label: app.video?.selected?.label }[target.id] ?? "";
      if (key === "Escape" || key === "Enter") target.blur();
      if (key === "Escape" && target.id === "filter") paintVideos();
      return;
    }
    const command = commands.find(({ keys }) => keys.includes(keyOf(event)));
    if (!command || (key === " " && target.matches("button:focus-visible"))) return;
    event.preventDefault();
    if (!event.repeat || COMMANDS.Frames.includes(command) || key.startsWith("Arrow")) perform(command);
  });
  // A button that was clicked must not keep the space bar.
  addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());

  for (const command of commands.filter(({ button }) => button)) {
    const [row, text] = command.button;
    const hasCap = row.endsWith("buttons");
    const element = html("button", { title: `${command.title} (${command.keys[0]})`, onclick: () => perform(command) }, html("span"), hasCap && keyCap(command.keys[0]));
    byId(row).append(element);
    painters.push(() => {
      const words = text.call?.() ?? text;
      if (element.firstChild.textContent !== words) element.firstChild.textContent = words;
      element.disabled = !canRun(command);
      if (command.isOn) element.ariaPressed = command.isOn();
    });
  }
  const groups = Object.entries(COMMANDS).map(([name, own]) => [name, own.map(({ keys, title }) => [keys, title])]);
  fill(byId("keys"), {}, [...groups, ["Mouse", MOUSE.map(([name, title]) => [[name], title])]].map(([name, rows]) =>
    html("section", {}, html("h3", {}, name), html("dl", {}, rows.map(([keys, title]) => [html("dt", {}, keys.map(keyCap)), html("dd", {}, title)])))));
}
