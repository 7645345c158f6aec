// What each reason of the table `review` means, and what to do about it.

const REASONS = {
  lost: { title: "Lost", advice: "The tracker cannot find it. Draw its box, or mark it as gone." },
  doubt: { title: "In doubt", advice: "The tracker has been unsure of it. Move the box onto the object, or accept it." },
  crossing: { title: "After a crossing", advice: "It has passed another object, and the two may have swapped. Move the box if so, or accept it." },
  cut: { title: "After a cut", advice: "Most objects vanished at once. Put the box where this one is now, accept it, or mark it as gone." },
  unchecked: { title: "Long unchecked", advice: "This is far from any box that you drew. Tighten the box, or accept it." },
  left: { title: "Probably left", advice: "It was last seen at the picture's edge. Mark it as gone, and draw its box where it comes back, if it does." },
  earlier: { title: "Before its first box", advice: "It was tracked backwards to here. If it is in the picture, move the box onto it, or accept it." },
};

const expectedGain = (place) =>
  `May mend about ${whole(place.gain)} ${Math.round(place.gain) === 1 ? "box" : "boxes"} in frames ${place.first_frame} to ${place.last_frame}.`;
