// The mouse on the picture: drawing, moving and resizing boxes, measuring, panning and zooming.

const GRIP = 7;
const LEAST_DRAG = 4;
const HINT_HEIGHT = 70;
const RESIZE_CURSORS = ["nwse", "ns", "nesw", "ew"];

// `tool` is what the next drag does wherever it begins: "new", "redraw", "measure", or null for what lies there.
class Gestures {
  constructor(stage) {
    this.stage = stage;
    this.tool = this.drag = this.pointer = null;
    const on = (name, handle) => stage.canvas.addEventListener(name, (event) => {
      if (!app.player?.picture) return;
      [this.pointer, this.hasShift] = [[event.offsetX, event.offsetY], event.shiftKey];
      handle(event);
      redraw();
    });
    on("pointerdown", (event) => this.begin(event));
    on("pointermove", () => this.move());
    on("pointerup", () => this.end());
    on("pointercancel", () => this.cancel());
    on("pointerleave", () => (this.pointer = null));
    on("dblclick", () => stage.fit());
    on("contextmenu", (event) => event.preventDefault());
    on("wheel", (event) => {
      event.preventDefault();
      stage.zoomBy(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -150, 150) / 500), stage.toPicture(this.pointer));
    });
  }

  choose(tool) {
    [this.tool, this.drag] = [this.tool === tool ? null : tool, null];
    redraw();
  }

  cancel() { this.choose(this.tool); }

  get isAiming() { return Boolean(this.pointer) && (this.drag ?? this.intent()).kind === "draw"; }

  // The object that a drag on the bare picture gives a box to, if it does not start a new one.
  get redrawn() {
    const { video, player, review } = app;
    const isMissed = video.selected && (review.place || video.rowAt(video.selected, player.frame)?.state === "lost");
    return this.tool !== "new" && (this.tool === "redraw" || this.hasShift || isMissed) ? video.selected : undefined;
  }

  // What a drag from the pointer would do.
  intent() {
    if (this.tool === "measure") return { kind: "measure", cursor: "crosshair" };
    const [x, y] = this.pointer;
    const marks = this.tool || this.hasShift ? [] : this.stage.marks().map((mark) => ({ ...mark, shown: this.stage.toScreen(mark.box) }));
    const selected = marks.find(({ isSelected }) => isSelected);
    if (selected) {
      const [left, top, width, height] = selected.shown;
      // An axis gives 0 or 1 on an edge, 0.5 between the edges, and undefined outside them.
      const part = (offset, side) => {
        const inward = Math.min(GRIP, side / 4);
        if (offset >= -GRIP && offset <= side + GRIP) return offset <= inward ? 0 : offset >= side - inward ? 1 : 0.5;
      };
      const grip = [part(x - left, width), part(y - top, height)];
      const place = HANDLES.findIndex((handle) => `${handle}` === `${grip}`);
      if (place >= 0) return { kind: "resize", object: selected.object, from: selected.box, grip, cursor: `${RESIZE_CURSORS[place % 4]}-resize` };
    }
    const under = marks
      .filter(({ shown: [left, top, width, height] }) => x >= left - 2 && x <= left + width + 2 && y >= top - 2 && y <= top + height + 2)
      .sort((a, b) => a.box[2] * a.box[3] - b.box[2] * b.box[3]);
    const hit = under.includes(selected) ? selected : under[0];
    // A click reaches the smallest box, even inside the selected one.
    const clicked = under[0]?.object;
    if (hit && (hit === selected || !this.redrawn)) return { kind: "move", object: hit.object, from: hit.box, clicked, cursor: "move" };
    return { kind: "draw", object: this.redrawn, clicked, cursor: "crosshair" };
  }

  begin(event) {
    document.activeElement.blur();
    this.stage.canvas.setPointerCapture(event.pointerId);
    if (this.drag?.isByClicks) return;
    const isPan = event.button !== 0 || event.altKey;
    if (!isPan) app.player.seek(app.player.frame);  // A box is for the picture that it is drawn on.
    const intent = isPan ? { kind: "pan", cursor: "grabbing" } : this.intent();
    this.drag = { ...intent, frame: app.player.frame, pressed: this.pointer, start: this.stage.toPicture(this.pointer) };
  }

  move() {
    const { drag, stage } = this;
    if (!drag || (!drag.hasMoved && Math.hypot(...this.pointer.map((value, axis) => value - drag.pressed[axis])) < LEAST_DRAG)) return;
    drag.hasMoved = true;
    const { size } = app.video.state;
    const point = stage.toPicture(this.pointer);
    const shift = point.map((value, axis) => value - drag.start[axis]);
    const inside = (corner) => corner.map((value, axis) => clamp(value, 0, size[axis]));
    if (drag.kind === "pan") return stage.lookAt(stage.view.centre.map((value, axis) => value - shift[axis]));
    if (drag.object) app.video.select(drag.object.id);
    if (drag.kind === "measure") drag.line = [drag.start, point];
    else if (drag.kind === "draw") drag.box = boxBetween(inside(drag.start), inside(point));
    else {
      const corner = (end) => shift.map((by, axis) =>
        drag.from[axis] + end * drag.from[axis + 2] + (drag.kind === "move" || drag.grip[axis] === end ? by : 0));
      drag.box = boxBetween(corner(0), corner(1));
    }
  }

  end() {
    const { drag, tool } = this;
    const { video } = app;
    if (drag && tool && !drag.hasMoved && drag.kind !== "pan") return (drag.isByClicks = true);
    this.drag = null;
    if (!drag || drag.kind === "pan") return;
    this.tool = null;
    if (!drag.hasMoved) return drag.kind === "resize" || video.select(drag.clicked?.id ?? null);
    if (drag.line) return askForScale(drag.line);
    if (Math.min(...this.stage.toScreen(drag.box).slice(2)) < LEAST_DRAG) return tell("That box is too thin. Zoom in to draw a small one.");
    if (!drag.object) video.add(drag.frame, drag.box);
    else if (video.selected) video.setPrompt(video.selected, drag.frame, drag.box);
  }

  get hint() {
    if (this.tool === "measure") return "Draw a line along something whose length you know.";
    if (this.redrawn) return `Drag to draw the box of ${this.redrawn.id}${this.tool || this.hasShift ? "." : ", or press N for a new object."}`;
    if (this.tool) return "Drag round the new object, or click two of its corners.";
    if (this.stage.areBoxesHidden) return "The boxes are hidden. H shows them.";
    return !app.video.objects.length && "Drag a tight box round each object that you want to follow.";
  }

  paint() {
    const isReady = Boolean(app.player?.picture);
    this.stage.canvas.style.cursor = isReady && this.pointer ? (this.drag ?? this.intent()).cursor : "";
    show("hint", isReady ? this.hint : app.notice);
    byId("hint").classList.toggle("faded", isReady && this.pointer?.[1] < HINT_HEIGHT);
  }
}

const boxBetween = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.abs(a[0] - b[0]), Math.abs(a[1] - b[1])];

// Where pixels are not square, the scale counts those of the picture's height, as `spot measure` does.
function askForScale([from, to]) {
  const { video } = app;
  const pixels = Math.hypot((to[0] - from[0]) * video.state.sample_aspect, to[1] - from[1]);
  const dialog = byId("measure");
  show("pixels", `The line is ${pixels.toFixed(1)} pixels long. Its true length is`);
  byId("units").value = dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "set" && video.setScale(pixels / byId("units").valueAsNumber || 0);
  byId("units").oninput = ({ target }) => target.setCustomValidity(target.valueAsNumber > 0 ? "" : "Give a length above 0.");
  dialog.showModal();
}
