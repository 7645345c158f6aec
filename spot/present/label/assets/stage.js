// The picture with its boxes, zoomed and panned. Points are [x, y], and boxes [x, y, width, height].

const HANDLES = [[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [0.5, 1], [0, 1], [0, 0.5]];
const INK = "#11141a";

class Stage {
  constructor(canvas) {
    this.canvas = canvas;
    this.areBoxesHidden = false;
    this.fit();
  }

  // `centre` is the point in the middle of the canvas, or null for that of the picture.
  fit() {
    [this.zoom, this.centre] = [1, null];
    redraw();
  }

  // The screen's pixels for one of the picture's, and where its corner lies.
  get view() {
    const { size: [width, height], sample_aspect } = app.video.state;
    const room = [this.canvas.clientWidth, this.canvas.clientHeight];
    const tall = this.zoom * Math.min((room[0] - 16) / width / sample_aspect, (room[1] - 16) / height);
    const scale = [tall * sample_aspect, tall];
    const centre = this.centre ?? [width / 2, height / 2];
    return { scale, centre, corner: room.map((side, axis) => side / 2 - centre[axis] * scale[axis]) };
  }

  toScreen(sides) {
    const { scale, corner } = this.view;
    return sides.map((side, place) => side * scale[place % 2] + (place < 2 ? corner[place] : 0));
  }

  toPicture(point) {
    const { scale, corner } = this.view;
    return point.map((value, axis) => (value - corner[axis]) / scale[axis]);
  }

  lookAt(centre) {
    this.centre = centre.map((value, axis) => clamp(value, 0, app.video.state.size[axis]));
    redraw();
  }

  get selectedBox() { return app.video.selected && app.video.rowAt(app.video.selected, app.player.frame)?.box; }

  lookAtSelected() {
    const box = this.selectedBox;
    if (box && this.zoom > 1) this.lookAt([box[0] + box[2] / 2, box[1] + box[3] / 2]);
  }

  // `fixed` is the point of the picture that stays where it is.
  zoomBy(factor, fixed = this.view.centre) {
    const [before, { centre }] = [this.zoom, this.view];
    this.zoom = clamp(before * factor, 1, 80);
    if (this.zoom === 1) return this.fit();
    this.lookAt(centre.map((value, axis) => fixed[axis] + ((value - fixed[axis]) * before) / this.zoom));
  }

  // The objects that have a box on this frame, the selected one last.
  marks() {
    const { video, player } = app;
    return video.objects
      .map((object) => ({ object, ...video.rowAt(object, player.frame), isSelected: object.id === video.selectedId }))
      .filter(({ box }) => box && !this.areBoxesHidden)
      .sort((a, b) => a.isSelected - b.isSelected);
  }

  paint() {
    const pen = penOf(this.canvas);
    const { video, player, gestures, review } = app;
    if (!player?.picture) return;
    pen.imageSmoothingEnabled = this.view.scale[1] < 4;
    pen.drawImage(player.picture, ...this.toScreen([0, 0, ...video.state.size]));
    this.canvas.dataset.frame = player.frame;
    this.canvas.classList.toggle("waiting", player.wanted !== player.frame && !player.isPlaying);
    const { drag } = gestures;
    for (const mark of this.marks()) {
      const isDragged = drag?.box && drag.object?.id === mark.object.id;
      pen.globalAlpha = review.place && !mark.isSelected ? 0.65 : 1;
      if (!isDragged) this.paintBox(pen, mark, video.colour(mark.object));
    }
    pen.globalAlpha = 1;
    if (drag?.box) {
      const colour = drag.object ? video.colour(video.selected) : COLOURS[video.objects.length % COLOURS.length];
      this.paintBox(pen, { box: drag.box, state: "prompted" }, colour);
    }
    if (drag?.line) strokeTwice(pen, "#fff", 2, polyline(drag.line.map((point) => this.toScreen(point))));
    else if (gestures.isAiming) this.paintCrosshair(pen, gestures.pointer);
  }

  paintBox(pen, { object, box, state, isSelected }, colour) {
    const [x, y, width, height] = this.toScreen(box);
    strokeBox(pen, [x, y, width, height], colour, isSelected || state === "prompted", state === "occluded");
    if (isSelected) {
      for (const [across, down] of HANDLES.filter((_, place) => place % 2 === 0 || Math.min(width, height) > 36)) {
        const handle = new Path2D();
        handle.rect(x + across * width - 2, y + down * height - 2, 4, 4);
        strokeTwice(pen, "#fff", 4, handle);
      }
    }
    if (!object) return;
    const letters = [...object.id];
    const name = `${state === "prompted" ? "\u25c6 " : ""}${letters.slice(0, 24).join("")}${letters.length > 24 ? "\u2026" : ""}`;
    const top = y < 24 ? y + height + 5 : y - 21;
    pen.font = "600 12px system-ui, sans-serif";
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x - 1, top, pen.measureText(name).width + 10, 16, 3);
    pen.fill();
    pen.fillStyle = INK;
    pen.fillText(name, x + 4, top + 12);
  }

  paintCrosshair(pen, [x, y]) {
    pen.strokeStyle = "#fff7";
    pen.lineWidth = 1;
    pen.stroke(polyline([[0, y], [this.canvas.clientWidth, y]]));
    pen.stroke(polyline([[x, 0], [x, this.canvas.clientHeight]]));
  }
}

function polyline(points) {
  const path = new Path2D();
  points.forEach((point) => path.lineTo(...point));
  return path;
}

// A dark edge keeps a light line visible on any footage.
function strokeTwice(pen, colour, width, path) {
  for (const [strokeStyle, lineWidth] of [["#0009", width + 2], [colour, width]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }
}

function strokeBox(pen, box, colour, isBold, isDashed = false) {
  const path = new Path2D();
  path.rect(...box);
  pen.setLineDash(isDashed ? [6, 5] : []);
  strokeTwice(pen, colour, isBold ? 2.5 : 1.5, path);
  pen.setLineDash([]);
}
