// naga includes this, but uses nothing from it.
