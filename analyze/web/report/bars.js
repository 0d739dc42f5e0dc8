// One bar for each column of a row. Setting pixels is far cheaper than filling thousands of rectangles.
"use strict";

class Bars {
  /** @type {Map<number, Bars>} By height */
  static shared = new Map();
  /** @type {Map<string, number>} */
  static inks = new Map();
  /** What one step of opacity adds to a pixel, in this machine's order of bytes. */
  static opacityStep = new Uint32Array(Uint8Array.of(0, 0, 0, 1).buffer)[0];
  isBlank = true;

  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.canvas = element("canvas", { width: String(width), height: String(height) });
    this.image = new ImageData(width, height);
    this.pixels = new Int32Array(this.image.data.buffer);
    this.width = width;
    this.height = height;
  }

  /**
   * @param {TimeView} view
   * @param {number} height
   */
  static blank(view, height) {
    const width = Math.ceil(view.width);
    let bars = Bars.shared.get(height);
    if (bars?.width !== width) Bars.shared.set(height, (bars = new Bars(width, height)));
    bars.pixels.fill(0);
    bars.isBlank = true;
    return bars;
  }

  /**
   * A colour as a pixel.
   * @param {string} color as #rrggbb
   * @param {number} opacity
   */
  static ink(color, opacity) {
    let ink = Bars.inks.get(color);
    if (ink === undefined) Bars.inks.set(color, (ink = new Int32Array(Uint8Array.of(...channelsOf(color), 0).buffer)[0]));
    return ink | Math.imul(Math.round(255 * opacity), Bars.opacityStep);
  }

  /**
   * @param {number} x
   * @param {number} from counted from the bottom
   * @param {number} to
   * @param {number} ink
   */
  fill(x, from, to, ink) {
    const { pixels, width, height } = this;
    if (x < 0 || x >= width) return;
    this.isBlank = false;
    for (let y = Math.max(height - to, 0); y < height - from; y++) pixels[y * width + x] = ink;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} top
   * @param {number} height to which the bars are stretched
   */
  copyTo(pen, top, height) {
    if (this.isBlank) return;
    this.canvas.getContext("2d")?.putImageData(this.image, 0, 0);
    pen.globalAlpha = 1;
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.canvas, 0, top, this.width, height);
  }
}
