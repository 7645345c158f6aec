// Going through the rows of the table `review`, each beside the object's last sure view.

// A place that has been seen, or given a prompt, settles the others of its object within so many frames.
const SETTLED_FRAMES = 12;

class Review {
  constructor() { this.reset(); }

  reset() {
    this.seen = [];
    this.current = this.sure = this.wished = null;
  }

  // The place in hand, for as long as its object stays selected.
  get place() { return this.current?.object_id === app.video?.selectedId ? this.current : null; }

  // Those still to see, best first. While a run is going on they are the last run's.
  get open() {
    const { objects, state } = app.video;
    const isNear = (frame, place) => Math.abs(frame - place.frame) <= SETTLED_FRAMES;
    return state.places.filter((place) => {
      const object = objects.find(({ id }) => id === place.object_id);
      return object && !this.seen.some((other) => other.object_id === object.id && isNear(other.frame, place)) &&
        !(state.share != null && object.prompts.some(([frame]) => isNear(frame, place)));
    });
  }

  next() {
    const [place] = this.open;
    if (place) this.seen.push(place);
    else tell(app.video.state.share == null ? `Nothing more is worth a look in this video.${app.number + 1 < app.videos.length ? " PageDown opens the next." : ""}` : "More places may come when the tracking has finished.");
    return this.go(place);
  }

  // The address may name a place, as a report's card does. It is taken up as soon as a run has found it.
  takeUpWish() {
    const { video, player } = app;
    if (!this.wished || !video?.state.places.length) return;
    const { object, frame } = this.wished;
    const place = this.open.find((each) => each.object_id === object && each.frame === frame);
    this.wished = null;
    if (!place || video.selectedId !== object || player.wanted !== frame) return;
    this.seen.push(place);
    this.go(place);
  }

  back() {
    if (this.place) this.seen.pop();
    return this.go(this.seen.at(-1));
  }

  leave() {
    this.current = null;
    redraw();
  }

  async go(place) {
    const { video, player, stage } = app;
    if (!place) return this.leave();
    [this.current, this.sure] = [place, null];
    video.select(place.object_id);
    await player.seek(place.frame);
    if (video !== app.video) return;
    if (stage.selectedBox) stage.lookAtSelected();
    else stage.fit();
    const [picture] = await Promise.all([
      request(`${video.path}/picture`, { frame: place.sure_frame, brighten: player.brighten, aside: 1 }).catch(() => null),
      video.block(place.sure_frame).loading,
    ]);
    if (this.current === place && video.selected) this.sure = { picture, ...video.rowAt(video.selected, place.sure_frame) };
    redraw();
  }

  paint() {
    this.takeUpWish();
    const { video, player } = app;
    const { place } = this;
    const count = video ? this.open.length : 0;
    byId("place").hidden = !place;
    show("places", count > 0 && `${count} to see`);
    show("advice", video && this.advice(count));
    if (!place || !video.selected) return;
    show("reason", `Object ${place.object_id}: ${REASONS[place.reason].title.toLowerCase()}`);
    this.paintView("sure", this.sure, `Last sure, frame ${place.sure_frame}`);
    this.paintView("now", { picture: player.picture, ...video.rowAt(video.selected, player.frame) }, `Now, frame ${player.frame}`);
  }

  advice(count) {
    const { video: { objects, selected, state }, player } = app;
    const { place } = this;
    const prompt = place && !player.loading && selected?.prompts.find(([frame]) => frame === player.frame);
    if (prompt) return `${prompt[1] ? "Its box here is saved" : "It is marked as gone"}. G goes on.`;
    if (place) return `${REASONS[place.reason].advice} ${expectedGain(place)}`;
    if (count) return "These are the places where one more box is expected to mend most.";
    if (!objects.length) return "Once there are boxes, this leads you to the places that are worth a look.";
    return state.share == null ? "Nothing more is worth a look." : "Looking for places that are worth a look\u2026";
  }

  // A close-up round the box, or the whole picture where there is none.
  paintView(id, view, caption) {
    const canvas = byId(id);
    const pen = canvas.getContext("2d");
    canvas.nextElementSibling.textContent = caption;
    pen.reset();
    if (!view?.picture) return;
    const { size, sample_aspect } = app.video.state;
    const [x, y, width, height] = view.box ?? [0, 0, ...size];
    const tall = canvas.width / Math.max(width * sample_aspect, height) / (view.box ? 1.9 : 1);
    const wide = tall * sample_aspect;
    const [left, top] = [(canvas.width - width * wide) / 2, (canvas.height - height * tall) / 2];
    pen.drawImage(view.picture, left - x * wide, top - y * tall, size[0] * wide, size[1] * tall);
    if (view.box) strokeBox(pen, [left, top, width * wide, height * tall], app.video.colour(app.video.selected), true);
  }
}
