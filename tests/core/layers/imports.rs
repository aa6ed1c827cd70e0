//! Reads a crate's source, and finds which of its files use which others.
//!
//! A name is followed through every `use` to the file that declares it. So a `mod.rs` that only
//! passes a name on neither hides an import nor makes one. Where a type's methods are spread over
//! files, a call of one on `self` counts too. A call on any other value is not seen, as that would
//! take the compiler's types. Tests are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprMethodCall, ImplItem, Item, ItemImpl, ItemMod};
use syn::{Token, Type, UseTree, Visibility};

/// The parts of a path, such as `["crate", "gpu", "Gpu"]`.
type Names = Vec<String>;
/// A type's name, and the name of one of its methods.
type Method = (String, String);
/// Gives the text of a file, by its path below the root's folder, or `None` if it does not exist.
type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// What one module declares and mentions.
#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The names of its types, functions, constants and macros.
    items: BTreeSet<String>,
    /// Each name that a `use` brings in, with the path that it stands for.
    aliases: BTreeMap<String, Names>,
    /// The modules that it takes every name from.
    globs: Vec<Names>,
    /// Every path in its code and in its private `use` lines.
    mentions: BTreeSet<Names>,
    /// The methods that it defines outside any trait.
    methods: BTreeSet<Method>,
    /// The methods that it calls on `self`.
    calls: BTreeSet<Method>,
}

/// What a path leads to. A module is given by its path from the crate's root.
enum Target {
    Module(Names),
    ItemIn(Names),
    /// Another crate, or a local variable.
    Elsewhere,
}

/// Every module of a library or a program, by its path from the root.
#[derive(Default)]
pub struct Crate {
    modules: BTreeMap<Names, Module>,
}

impl Crate {
    /// Reads the crate whose root file has this name.
    pub fn read(root: &str, read: ReadFile) -> Self {
        let mut this = Self::default();
        this.add_file(Names::new(), root.into(), read);
        this
    }

    fn add_file(&mut self, path: Names, file: PathBuf, read: ReadFile) {
        let text = read(&file).unwrap_or_else(|| panic!("{file:?} cannot be read"));
        self.add_module(path, file, &syn::parse_file(&text).unwrap().items, read);
    }

    /// Adds the module that has these items, and all the modules below it.
    fn add_module(&mut self, path: Names, file: PathBuf, items: &[Item], read: ReadFile) {
        let mut reader = Reader::default();
        for item in items {
            reader.visit_item(item);
        }
        for child in reader.children {
            let child_path = [path.clone(), vec![child.ident.to_string()]].concat();
            let stem = PathBuf::from_iter(&child_path);
            let mod_file = stem.join("mod.rs");
            match child.content {
                Some((_, items)) => self.add_module(child_path, file.clone(), &items, read),
                None if read(&mod_file).is_some() => self.add_file(child_path, mod_file, read),
                None => self.add_file(child_path, stem.with_extension("rs"), read),
            }
        }
        reader.module.file = file;
        self.modules.insert(path, reader.module);
    }

    /// Every file of the crate, by its path below the root's folder.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.modules.values().map(|module| module.file.as_path())
    }

    /// Each pair of a file and another that it uses, with the names that it uses from there.
    pub fn imports(&self) -> BTreeMap<(&Path, &Path), BTreeSet<String>> {
        let mut imports = BTreeMap::<_, BTreeSet<String>>::new();
        for (path, user) in &self.modules {
            let mut used = Vec::new();
            for mention in &user.mentions {
                if let Target::ItemIn(owner) = self.resolve(path, mention) {
                    used.push((&self.modules[&owner], mention.join("::")));
                }
            }
            for owner in self.modules.values() {
                for (type_name, method) in user.calls.intersection(&owner.methods) {
                    used.push((owner, format!("{type_name}::{method}")));
                }
            }
            for (owner, name) in used {
                if owner.file != user.file {
                    let pair = (user.file.as_path(), owner.file.as_path());
                    imports.entry(pair).or_default().insert(name);
                }
            }
        }
        imports
    }

    /// Follows `names` as the module `from` would.
    fn resolve(&self, from: &Names, names: &[String]) -> Target {
        let mut module = from.clone();
        for (index, name) in names.iter().enumerate() {
            let is_last = index + 1 == names.len();
            match self.look_up(&module, name, is_last) {
                Some(Target::Module(next)) => module = next,
                Some(end) => return end,
                None if index == 0 => return Target::Elsewhere,
                // The module has this name, as the code compiles. So a macro there declares it.
                None => return Target::ItemIn(module),
            }
        }
        Target::Module(module)
    }

    /// What one name means inside a module, or `None` if the module's source does not show it.
    fn look_up(&self, path: &Names, name: &str, is_last: bool) -> Option<Target> {
        match name {
            "crate" => return Some(Target::Module(Names::new())),
            "self" => return Some(Target::Module(path.clone())),
            "super" => return Some(Target::Module(path.split_last()?.1.to_vec())),
            _ => {}
        }
        let module = &self.modules[path];
        let child = [path.as_slice(), &[name.to_owned()]].concat();
        let alias = module.aliases.get(name);
        // A function may have the name of a module, and is then what a path ends with.
        let may_be_function = is_last && (module.items.contains(name) || alias.is_some());
        if self.modules.contains_key(&child) && !may_be_function {
            return Some(Target::Module(child));
        }
        if module.items.contains(name) {
            return Some(Target::ItemIn(path.clone()));
        }
        if let Some(alias) = alias {
            // Such as `use anyhow::anyhow`, which would otherwise lead to itself.
            let is_other_crate = alias[0] == name && !self.modules.contains_key(&child);
            return Some(match is_other_crate {
                true => Target::Elsewhere,
                false => self.resolve(path, alias),
            });
        }
        self.look_up_in_globs(path, name)
    }

    fn look_up_in_globs(&self, path: &Names, name: &str) -> Option<Target> {
        for glob in &self.modules[path].globs {
            let child = [path.as_slice(), &glob[..1]].concat();
            let is_ours =
                ["crate", "super"].contains(&glob[0].as_str()) || self.modules.contains_key(&child);
            if !is_ours {
                continue;
            }
            if let Target::Module(source) = self.resolve(path, glob)
                && let Some(target) = self.look_up(&source, name, true)
            {
                return Some(target);
            }
        }
        None
    }
}

/// Collects a [`Module`] from its items.
#[derive(Default)]
struct Reader {
    module: Module,
    /// The modules that it declares.
    children: Vec<ItemMod>,
    /// The type whose `impl` is being read.
    self_type: String,
}

impl Reader {
    /// Records the names that one `use` brings in. `prefix` is the part of the path before `tree`.
    fn read_use(&mut self, prefix: &[String], tree: &UseTree, is_private: bool) {
        let extended = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (alias, path) = match tree {
            UseTree::Path(it) => return self.read_use(&extended(&it.ident), &it.tree, is_private),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(prefix, tree, is_private);
                }
                return;
            }
            UseTree::Glob(_) => return self.module.globs.push(prefix.to_vec()),
            UseTree::Name(it) if it.ident == "self" => {
                (prefix.last().unwrap().clone(), extended(&it.ident))
            }
            UseTree::Name(it) => (it.ident.to_string(), extended(&it.ident)),
            UseTree::Rename(it) => (it.rename.to_string(), extended(&it.ident)),
        };
        // A trait is used through its methods, so its `use` may be the only sign of it.
        if is_private {
            self.module.mentions.insert(path.clone());
        }
        self.module.aliases.insert(alias, path);
    }
}

impl<'ast> Visit<'ast> for Reader {
    fn visit_item(&mut self, item: &'ast Item) {
        let (attributes, name): (&[Attribute], _) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Mod(it) => (&it.attrs, None),
            Item::Use(it) => (&it.attrs, None),
            _ => (&[], None),
        };
        if attributes.iter().any(is_for_tests) {
            return;
        }
        self.module.items.extend(name.map(ToString::to_string));
        match item {
            Item::Mod(it) => self.children.push(it.clone()),
            Item::Use(it) => self.read_use(&[], &it.tree, matches!(it.vis, Visibility::Inherited)),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_item_impl(&mut self, block: &'ast ItemImpl) {
        let name = match &*block.self_ty {
            Type::Path(it) => it.path.segments.last().unwrap().ident.to_string(),
            _ => String::new(),
        };
        for item in block.items.iter().filter(|_| block.trait_.is_none()) {
            if let ImplItem::Fn(method) = item {
                let method = (name.clone(), method.sig.ident.to_string());
                self.module.methods.insert(method);
            }
        }
        let outer_type = std::mem::replace(&mut self.self_type, name);
        visit::visit_item_impl(self, block);
        self.self_type = outer_type;
    }

    fn visit_expr_method_call(&mut self, call: &'ast ExprMethodCall) {
        if matches!(&*call.receiver, Expr::Path(it) if it.path.is_ident("self")) {
            let method = (self.self_type.clone(), call.method.to_string());
            self.module.calls.insert(method);
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let names = path.segments.iter().map(|it| it.ident.to_string());
        self.module.mentions.insert(names.collect());
        visit::visit_path(self, path);
    }

    /// Looks into the macros that take expressions, such as `format!` and `vec!`.
    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        for argument in arguments.iter().flatten() {
            self.visit_expr(argument);
        }
        visit::visit_macro(self, call);
    }
}

/// Whether this is `#[test]` or `#[cfg(test)]`.
fn is_for_tests(attribute: &Attribute) -> bool {
    let condition = attribute.parse_args::<syn::Ident>();
    let is_cfg_test = attribute.path().is_ident("cfg") && condition.is_ok_and(|it| it == "test");
    is_cfg_test || attribute.path().is_ident("test")
}
