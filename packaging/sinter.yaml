# The keys are the flags of `sinter serve --help`. docs/how-to/connect.md has a recipe for each catalog.

# With no catalog, the tables are in this folder, below the working directory.
warehouse: warehouse

memory-limit: 1GiB
log-format: json

# Any other address needs SINTER_ROOT_PASSWORD.
listen: 127.0.0.1:3306
http: 127.0.0.1:8306
