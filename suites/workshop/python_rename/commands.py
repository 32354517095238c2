import invoice
import tax

# Each command that a user can type, with the module and the function that carry it out.
COMMANDS = {"tax": (tax, "calc"), "total": (invoice, "recalculate")}


def call(command, argument):
    module, function = COMMANDS[command]
    return getattr(module, function)(argument)
