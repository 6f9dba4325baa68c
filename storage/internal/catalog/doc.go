// Package catalog finds a table's current metadata, and replaces it atomically.
//
// All of an Iceberg table's state is reached from one metadata file, which never
// changes. A catalog maps the table's name to the current one. To commit is to
// write a new metadata file and make the catalog name it, but only if the catalog
// still names the file that the change was worked out on. A [State] is one version
// of a table: the code calls the one that a commit starts from "base", and its result
// "next". [Catalog] is the interface that the rest of Sinter uses.
//
// # The three outcomes
//
// A commit ends in one of three ways, and a table's rows depend on telling them apart:
//
//   - Committed: the error is nil.
//   - Unknown: the error matches fault.ErrUnknownOutcome. The commit may have landed,
//     or may land later. The caller must neither delete the new files, which the table
//     may now need, nor commit again, which could add the same rows twice.
//   - Rejected: any other error. Nothing has changed and nothing will, so the caller
//     deletes the new files. After [ErrStale] it may try again on the new version.
//
// So a catalog reports a rejection only if it is certain. A timeout, a lost reply
// or a refusal that may answer a repeated request is no rejection. In those cases
// the catalog looks at the table: finding the commit there proves that it landed,
// but not finding it proves nothing.
//
// # Adding a catalog
//
// Most catalogs only store a pointer to each table's metadata file, as those in the
// packages jdbc, glue and metastore do. For another of that kind:
//
//  1. Make a package under this one, with an Open function that returns a [Registry].
//     Open reads its properties from a props.Set, and any text from a server or a driver
//     that may quote a credential goes through redact.Secrets.
//  2. Implement [Directory], the operations on names, and the Registry's own four
//     methods. Swap must compare and replace the pointer atomically. Wrap an error
//     in [Rejected] only if the write certainly had no effect.
//  3. Add a case for the scheme of its URI to the switch in the function connect, in
//     storage/internal/warehouse/open.go. That passes the Registry to [Over], which does
//     the rest: it reads, writes and caches metadata files, and settles each write into
//     one of the three outcomes.
//  4. Test it against a fake server that loses replies, as glue's tests do, and
//     describe it in the manual.
//
// A catalog that works in another way implements all of [Catalog], and connect returns it
// as it is. The package rest also implements [Server], because its server writes the
// metadata files. The package hadoop also implements [Folders], because it has no
// pointers, only numbered files.
package catalog
