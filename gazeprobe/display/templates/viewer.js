// The clip viewer. Masks' levels and hits were measured in Python, as for the tables; this only draws them.

// The two cells on either side of each pixel along one axis, and the weight of the second.
function neighbours(pixels, cells, nearest) {
  return Array.from({ length: pixels }, (_, pixel) => {
    const along = ((pixel + 0.5) / pixels) * cells;
    const position = Math.min(Math.max(nearest ? Math.floor(along) : along - 0.5, 0), cells - 1);
    return [Math.floor(position), Math.ceil(position), position % 1];
  });
}

function heatLayer(data, frame, level, width, height) {
  const bytes = Uint8Array.from(atob(frame.map), (letter) => letter.charCodeAt(0));
  const stored = new DataView(bytes.buffer);
  const [rows, columns] = data.grid;
  const cell = (row, column) => stored.getUint16(2 * (row * columns + column), true) / 65535;
  const across = neighbours(width, columns, data.nearest);
  const values = neighbours(height, rows, data.nearest).map(([top, bottom, down]) =>
    across.map(([left, right, share]) => {
      const along = (row) => cell(row, left) * (1 - share) + cell(row, right) * share;
      return along(top) * (1 - down) + along(bottom) * down;
    }),
  );
  const inside = (y, x) => values[y]?.[x] >= level;
  const image = new ImageData(width, height);
  values.forEach((row, y) =>
    row.forEach((value, x) => {
      const edge = inside(y, x) && !(inside(y - 2, x) && inside(y + 2, x) && inside(y, x - 2) && inside(y, x + 2));
      image.data.set(edge ? [255, 255, 255, 255] : HEAT[Math.floor(value * 255)], 4 * (y * width + x));
    }),
  );
  const layer = new OffscreenCanvas(width, height);
  layer.getContext("2d").putImageData(image, 0, 0);
  return layer;
}

function paint(canvas, data, clip, frame, level, picture) {
  canvas.height = Math.round(canvas.width / clip.aspect);
  const pen = canvas.getContext("2d");
  const place = ([x, y]) => [x * canvas.width, y * canvas.height];
  pen.fillStyle = "#59636e";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  if (picture) pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  const [left, top, right, bottom] = clip.crop.flatMap(place).map(Math.round);
  if (frame.map) pen.drawImage(heatLayer(data, frame, level, right - left, bottom - top), left, top);
  pen.strokeStyle = "#ffffff90";
  pen.strokeRect(left + 0.5, top + 0.5, right - left - 1, bottom - top - 1);

  const ring = (point, radius, colour, width) => {
    if (point[0] === null) return;
    Object.assign(pen, { strokeStyle: colour, lineWidth: width });
    pen.beginPath();
    pen.arc(...place(point), radius, 0, 2 * Math.PI);
    pen.stroke();
  };
  frame.trail.slice(0, -1).forEach((point) => ring(point, 2, "#3c78ffc0", 4));
  ring(frame.trail.at(-1), 12, "#000", 6);
  ring(frame.trail.at(-1), 12, "#0ff", 3);
}

function startViewer(section) {
  const find = (selector) => section.querySelector(selector);
  const data = JSON.parse(find("script").textContent);
  const [clips, frames, thresholds] = [".clip", ".frame", ".threshold"].map(find);
  const groups = {};
  data.clips.forEach((clip, index) => {
    groups[clip.kind] ??= clips.appendChild(Object.assign(document.createElement("optgroup"), { label: clip.kind }));
    groups[clip.kind].append(new Option(`${clip.kind}: ${clip.name}`, index));
  });
  thresholds.max = data.thresholds.length - 1;

  let latest = 0;
  async function show() {
    const turn = ++latest;
    const clip = data.clips[clips.value];
    frames.max = clip.frames.length - 1;
    const frame = clip.frames[frames.value];
    const row = Number(thresholds.value);
    find(".labels").textContent = clip.labels;
    find(".time").textContent = frame.when;
    find(".level").textContent = data.thresholds[row];
    find(".verdict").textContent = frame.verdicts[row];
    find(".verdict").dataset.hit = frame.hits[row];
    section.querySelectorAll("tbody tr").forEach((line, index) => line.classList.toggle("chosen", index === row));
    const picture = frame.picture && Object.assign(new Image(), { src: frame.picture });
    if (picture) await picture.decode();
    if (turn !== latest) return;
    paint(find("canvas"), data, clip, frame, frame.levels[row], picture);
    section.dataset.shown = [clips.value, frames.value, row];
  }
  clips.addEventListener("input", () => (frames.value = 0));
  section.addEventListener("input", show);
  show();
}

document.querySelectorAll(".viewer").forEach(startViewer);
