const { symbol } = require("./locale.json");

function money(cents) {
  return symbol + (cents / 100).toFixed(2);
}

module.exports = { money };
