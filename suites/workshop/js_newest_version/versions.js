// Returns the newest of some versions, each of the form MAJOR.MINOR.PATCH. The list is left as it is.
function newest(versions) {
  return [...versions].sort().at(-1);
}

module.exports = { newest };
