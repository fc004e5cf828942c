def compressed_geometry(model, data, count):
    raise NotImplementedError
