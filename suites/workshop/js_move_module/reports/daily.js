exports.line = (day, cents) => `${day}: ${require("../util").money(cents)}`;
