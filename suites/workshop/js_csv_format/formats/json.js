module.exports = (columns, rows) => JSON.stringify(rows, columns);
