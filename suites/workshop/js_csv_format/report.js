const formats = {
  json: require("./formats/json.js"),
};

// Writes the named columns of some rows, each of which is an object.
exports.render = (format, columns, rows) => {
  if (!Object.hasOwn(formats, format)) throw new Error(`Unknown format: ${format}`);
  return formats[format](columns, rows);
};
