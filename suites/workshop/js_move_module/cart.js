const { money } = require("./util.js");

exports.total = (prices) => money(prices.reduce((sum, price) => sum + price, 0));
