"""Writes a Rust program of many random functions, which has `#[traced]` only under `--cfg traced`.

Each function is a module of its own, with a `call` that runs it and prints what happens. The pieces are
chosen so that the program compiles without the attribute. It draws many warnings, on purpose. The types
and helpers are in tests/clients/traced/support.rs.
"""

import random
from dataclasses import dataclass

# The declaration, the caller's argument, and the variables that it binds. `@` stands for a unique name.
PARAMETERS = [
    ("@: Noisy", 'Noisy("@")', {"@": "owned"}),
    ("mut @: Noisy", 'Noisy("@")', {"@": "mutable"}),
    ("_@: Noisy", 'Noisy("@")', {}),
    ("_: Noisy", 'Noisy("@")', {}),
    ("ref @: Noisy", 'Noisy("@")', {"@": "borrowed"}),
    ("ref mut @: Noisy", 'Noisy("@")', {"@": "borrowed"}),
    ("@: &Noisy", '&Noisy("@")', {"@": "borrowed"}),
    ("@: &mut Noisy", '&mut Noisy("@")', {"@": "borrowed"}),
    ("mut @: &Noisy", '&Noisy("@")', {"@": "borrowed"}),
    ("_: &Noisy", '&Noisy("@")', {}),
    ("(@, _): &(Noisy, u8)", '&(Noisy("@"), 1)', {"@": "borrowed"}),
    ("(@, _): (Noisy, Noisy)", '(Noisy("@"), Noisy("@-rest"))', {"@": "owned"}),
    ("(@, mut @b): (Noisy, Noisy)", '(Noisy("@"), Noisy("@b"))', {"@": "owned", "@b": "mutable"}),
    ("[_, @, ..]: [Noisy; 3]", '[Noisy("@-first"), Noisy("@"), Noisy("@-last")]', {"@": "owned"}),
    ("Pair { right: @, .. }: Pair", 'Pair { left: Noisy("@-left"), right: Noisy("@") }', {"@": "owned"}),
    ("Wrapper(@): Wrapper<Noisy>", 'Wrapper(Noisy("@"))', {"@": "owned"}),
    ("Wrapper(&@): Wrapper<&usize>", "Wrapper(&3)", {"@": "number"}),
    ("(Ok(@) | Err(@)): Result<Noisy, Noisy>", 'Err(Noisy("@"))', {"@": "owned"}),
    ("Ticket(@): Ticket", "Ticket(2)", {"@": "number"}),
    ("Unit: Unit", "Unit", {}),
    ("@: usize", "5", {"@": "number"}),
    ("@: impl std::fmt::Debug + Send", 'Noisy("@")', {"@": "opaque"}),
    ("@: std::cell::Cell<u8>", "std::cell::Cell::new(1)", {"@": "opaque"}),
    ("@: std::rc::Rc<u8>", "std::rc::Rc::new(1)", {"@": "opaque"}),
    ("#[allow(unused_variables)] @: Noisy", 'Noisy("@")', {"@": "owned"}),
    ("#[expect(unused_variables)] @: Noisy", 'Noisy("@")', {"@": "owned"}),
    ("#[cfg(all())] (_, @): (u8, Noisy)", '(0, Noisy("@"))', {"@": "owned"}),
    ("#[cfg(any())] (@, _): (Absent, Absent)", None, {}),
]

# Statements that use a variable, by its kind, and whether it is of no further use after them.
READS = [("show(&@);", False), ('print!(" {@:?}");', False), ("", True), ("let @ = 1; show(@);", True)]
MOVES = [("drop(@);", True), ("if detour() { drop(@); }", True), ("let keep_@ = move || show(&@);", True)]
USES = {
    "owned": READS + MOVES,
    "mutable": [*READS, *MOVES, ('@.0 = "@-renamed";', False), ('@ = Noisy("@-new");', False)],
    "borrowed": READS,
    "number": READS,
    "opaque": READS + MOVES,
}

# The receiver, what the caller makes of an `Owner`, and statements that use it.
RECEIVERS = [
    ("&self", "(&@)", ["", "show(&self.0);"]),
    ("&mut self", "(&mut @)", ["", 'self.0.0 = "changed";']),
    ("self", "@", ["", "drop(self.1);", "show(&self.1);", "if detour() { drop(self); }"]),
    ("mut self", "@", ["", 'self.1.0 = "changed";']),
    ("self: Box<Self>", "Box::new(@)", ["", "drop(self.1);"]),
    ("self: std::sync::Arc<Self>", "std::sync::Arc::new(@)", ["", "show(&self.0);"]),
]

# The return type, and a result made from a number. Most need the type to be inferred.
RETURNS = [
    ("usize", "@"),
    (None, "show(@)"),
    ("Result<Box<dyn Debug>, Box<dyn std::error::Error>>", "Ok(Box::new(@))"),
    ("Box<dyn Debug>", "Box::new(@)"),
    ("&'static [u8]", "if @ > 3 { &[1, 2] } else { &[3] }"),
    ("Vec<usize>", "std::iter::once(@).collect()"),
    ("std::future::Ready<usize>", "std::future::ready(@)"),
]
OPAQUE_RETURNS = [("impl Debug", "@"), ("Option<impl Debug>", "Some(@)"), ("opaque!()", "@")]
CLOSURE = ("impl Fn(&str) -> &str", "{ show(@); |text| text.trim() }")

# What a body may say first, and what it does between its uses of the parameters.
OPENINGS = ["", "", "#![allow(unused_variables)]", "const LIMIT: u8 = 1; fn helper() -> u8 { LIMIT }"]
FILLERS = ['let local = Noisy("local");', "may_panic();", 'Noisy("statement").get();']
ATTRIBUTES = ["", "", "/// Text.", "#[inline]", "#[allow(unused_mut)]", "#[expect(unused_variables)]"]

# The signature's keyword and return type, and what surrounds the statements.
STYLES = {
    "plain": ("fn", "@", "@"),
    "async": ("async fn", "@", "@"),
    "async_trait": ("async fn", "@", "@"),
    "async block": ("fn", "impl Future<Output = @>", "async move {\n@\n}"),
    "ready": ("fn", "impl Future<Output = @>", "@"),
}

HEADER = """
mod support;
macro_rules! opaque { () => { impl Debug } }
macro_rules! leave { ($result:expr) => { if detour() { return $result; } } }
"""

# The unit structs have the names that an expansion might give to its variables.
IMPORTS = """
#[allow(unused_imports)] use {crate::support::*, std::fmt::Debug, std::future::Future};
#[allow(dead_code, non_camel_case_types)]
mod names { pub struct task; pub struct output; pub struct future; pub struct visit; pub struct _guard; }
#[allow(unused_imports)] use names::*;
"""


@dataclass
class Shape:
    source: str
    name: str
    """As the trace gives it."""
    kind: str
    """`range` or `task`."""
    arguments: set


class Generator:
    def __init__(self, seed, edition):
        self.random = random.Random(seed)
        self.edition = edition

    def shape(self, index):
        choose = self.random.choice
        style = choose([*STYLES, "async", "async", "async"])
        place = "trait" if style == "async_trait" else choose(["free", "free", "impl", "trait"])
        declared, passed, variables = self.parameters(style)
        uses = []
        callee, name = f"f{index}", f"f{index}"
        if place != "free":
            receivers = RECEIVERS[2:] if style == "async block" else RECEIVERS
            receiver, owner, receiver_uses = choose(receivers)
            declared.insert(0, (receiver, receiver.removeprefix("mut ")))
            uses.append(choose(receiver_uses))
            if receiver == "mut self" and uses[0]:
                # A documented limit: an assignment to `self` silences the warnings about other assignments.
                variables = {name: kind.replace("mutable", "owned") for name, kind in variables.items()}
            callee = owner.replace("@", 'Owner(Noisy("self0"), Noisy("self1"))') + f".{callee}"
            name = f"Owner::{name}"

        output, result = self.output(style, place)
        keyword, wrap_output, wrap_body = STYLES[style]
        arrow = f" -> {wrap_output.replace('@', output)}" if output else ""
        body = wrap_body.replace("@", self.statements(style, variables, uses, output, result))
        signature = f"{keyword} f{index}({', '.join(full for full, _ in declared)}){arrow}"
        function = f"{choose(ATTRIBUTES)}\n{signature} {{\n{choose(OPENINGS)}\n{body}\n}}"

        recorded = self.recorded(variables) if self.random.random() < 0.3 else {}
        options = ", ".join(f"{key} = {value}" for key, value in recorded.items())
        attribute = f"#[cfg_attr(traced, rangemark::traced(args({options})))]"
        declaration = f"{keyword} f{index}({', '.join(short for _, short in declared)}){arrow};"
        item = self.item(place, style, attribute if recorded else None, function, declaration)
        call = self.call(f"{callee}({', '.join(passed)})", style, output)
        # An argument counts as a use, which the bare function would lack.
        allow = "#[allow(unused, unfulfilled_lint_expectations)]" if recorded else ""
        source = f"{allow} mod shape{index} {{{IMPORTS}{item}\npub fn call(_polls: u8) {{ {call} }}\n}}\n"
        return Shape(source, name, "range" if style == "plain" else "task", set(recorded))

    def parameters(self, style):
        """Each as a definition and as a trait declares it; the arguments; and the variables' kinds."""
        unfit = {
            "async block": ["&", "ref ", "impl"],
            "async_trait": ["Rc", "Cell", "ref ", "mut @b", "Unit", "#[expect"],
        }.get(style, [])
        fit = [row for row in PARAMETERS if not any(word in row[0] for word in unfit)]
        declared, passed, variables = [], [], {}
        for position in range(self.random.randrange(5)):
            name = f"p{position}"
            declaration, argument, bound = self.random.choice(fit)
            condition = "#[cfg(any())] " if argument is None else ""
            declared.append((declaration.replace("@", name), f"{condition}_: {declaration.rsplit(': ')[-1]}"))
            if argument:
                passed.append(argument.replace("@", name))
            variables |= {variable.replace("@", name): kind for variable, kind in bound.items()}
        return declared, passed, variables

    def output(self, style, place):
        if style == "ready":
            return "usize", "std::future::ready(@)"
        if style == "async block":
            return RETURNS[0]
        if style == "async" and place != "trait":
            return self.random.choice([*RETURNS, *OPAQUE_RETURNS, CLOSURE])
        return self.random.choice(RETURNS)

    def statements(self, style, variables, uses, output, result):
        terms = ["1", 'Noisy("temporary").get()']
        for variable, kind in variables.items():
            statement, is_spent = self.random.choice(USES[kind])
            uses.append(statement.replace("@", variable))
            if not is_spent and kind != "opaque":
                terms.append(variable if kind == "number" else f"{variable}.lend().get()")

        extras = list(FILLERS)
        if style not in ("plain", "ready"):
            extras += ["pause().await;"] * 3
        if output != CLOSURE[0]:
            early = result.replace("@", "7_usize")
            extras += [f"if detour() {{ return {early}; }}", f"leave!({early});"]
        if output and output.startswith("Result"):
            extras.append("may_fail()?;")
        lines = uses + self.random.sample(extras, self.random.randrange(4))
        self.random.shuffle(lines)
        # Only since 2024 may the last expression's temporaries borrow a local.
        if self.edition >= 2024 and FILLERS[0] in lines:
            terms.append("local.lend().get()")

        last = result.replace("@", " + ".join(self.random.sample(terms, self.random.randint(1, len(terms)))))
        return "\n".join([*lines, self.random.choice([last, last, last, f"return {last};"])])

    def recorded(self, variables):
        """Each expression compiles only if the variable has the type that it has in the body."""
        values = {"owned": "Noisy::get(&@)", "mutable": "@.get()", "borrowed": "@.0", "number": "@ > 2"}
        return {name: values[kind].replace("@", name) for name, kind in variables.items() if kind in values}

    def item(self, place, style, own_attribute, function, declaration):
        """The function in its block, if any. The attribute stands on either, or on both."""
        plain = "#[cfg_attr(traced, rangemark::traced)]"
        on_block = place != "free" and self.random.random() < 0.5
        function = f"{own_attribute or ('' if on_block else plain)}\n{function}"
        if place == "free":
            return function
        macro = "#[async_trait::async_trait]" if style == "async_trait" else ""
        above = "\n".join(self.random.sample([plain if on_block else "", macro], 2))
        owner = "#[allow(dead_code)] struct Owner(Noisy, Noisy);"
        if place == "impl":
            return f"{owner}\n{above}\nimpl Owner {{\n{function}\n}}"
        trait = f"{macro} trait Subject {{ {declaration} }}"
        return f"{owner}\n{trait}\n{above}\nimpl Subject for Owner {{\n{function}\n}}"

    def call(self, expression, style, output):
        finish = '|trim| show(trim(" a "))' if output == CLOSURE[0] else "show"
        if style == "plain":
            return f"show({expression});"
        run = f"show(Probe(&it).is_send()); drive(it, _polls, {finish});"
        return f"match {expression} {{ it => {{ {run} }} }};"


def program(seed, edition, count):
    """The program's text, and its shapes in the order of its lines of output."""
    generator = Generator(seed, edition)
    shapes = [generator.shape(index) for index in range(count)]
    calls = ", ".join(f"shape{index}::call" for index in range(count))
    main = f"fn main() {{ support::run(&[{calls}]); }}\n"
    return HEADER + "".join(shape.source for shape in shapes) + main, shapes
