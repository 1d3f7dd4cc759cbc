# The part of nixpkgs' lib that the flake calls.
{
  genAttrs =
    names: valueOf:
    builtins.listToAttrs (
      map (name: {
        inherit name;
        value = valueOf name;
      }) names
    );
  importJSON = file: builtins.fromJSON (builtins.readFile file);
  importTOML = file: builtins.fromTOML (builtins.readFile file);
  licenses.asl20.spdxId = "Apache-2.0";
  optionals = wanted: list: if wanted then list else [ ];
  optionalString = wanted: text: if wanted then text else "";

  # Only for members that lie directly in the root.
  fileset = {
    unions = map (
      path:
      assert builtins.pathExists path;
      toString path
    );
    toSource =
      { root, fileset }:
      builtins.path {
        name = "source";
        path = root;
        filter = path: _: dirOf path != toString root || builtins.elem path fileset;
      };
  };
}
