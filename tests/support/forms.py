"""Reading a page's forms, to send them as a browser would."""

from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        # Each form's action, and its fields as [name, type, value, whether it is sent].
        self.found, self._fields, self._in_textarea = [], [], False
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag == "form":
            self._fields = []
            self.found.append((given.get("action", ""), self._fields))
        elif tag in ("input", "select", "textarea") and "name" in given:
            kind = given.get("type", tag)
            is_sent = kind != "checkbox" or "checked" in given
            self._fields.append([given["name"], kind, given.get("value", ""), is_sent])
        elif tag == "option" and "selected" in given:
            self._fields[-1][2] = given["value"]
        self._in_textarea = tag == "textarea"

    def handle_data(self, data):
        if self._in_textarea:
            self._fields[-1][2] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._in_textarea = False


def forms_of(response, action, typed=None):
    """What each form with this action sends. In `typed`, a checkbox is True or False."""
    typed, forms = typed or {}, []
    for address, fields in _Forms(getattr(response, "text", response)).found:
        if address.endswith(action) and any(field[0] == "csrf_token" for field in fields):
            sent = {}
            for name, kind, value, is_sent in fields:
                if typed.get(name, is_sent) if kind == "checkbox" else name != "csrf_token":
                    sent.setdefault(name, []).append(value)
            forms.append(sent | {k: [v] for k, v in typed.items() if isinstance(v, str)})
    return forms


def form_fields(response, action, typed=None):
    (fields,) = forms_of(response, action, typed)
    return fields
