//! Arrow's arrays on a device.

use crate::harness::{assert_fails, tests};
use ironwarp::{
    MemoryKind, Result,
    arrow::{
        DeviceArray, DeviceBatch, DeviceTable,
        arrow_array::{types::*, *},
        arrow_ipc::{reader::StreamReader, writer::StreamWriter},
        arrow_schema::{DataType, Field, UnionFields},
    },
    prelude::*,
};
use std::sync::Arc;

tests![
    a_serialised_batch_is_read_in_place,
    a_stream_is_read_in_place,
    a_table_is_made_of_device_columns,
    arrays_and_batches_go_to_a_device_and_back: TwoDevices,
    an_array_passes_through_the_c_interface,
    a_batch_passes_through_the_c_interface,
    arrays_print_as_their_twins,
    batches_and_tables_print_as_their_twins,
    every_layout_survives_each_route,
    kernels_use_columns_in_place,
    a_damaged_stream_is_an_error,
];

fn shorts(rows: i16) -> RecordBatch {
    let column = |first| Arc::new(Int16Array::from_iter_values(first..first + rows)) as ArrayRef;
    RecordBatch::try_from_iter([("f0", column(0)), ("f1", column(1000))]).unwrap()
}

fn lists(items: &[Option<&[i32]>]) -> ListArray {
    ListArray::from_iter_primitive::<Int32Type, _, _>(
        items.iter().map(|it| it.map(|it| it.iter().copied().map(Some))),
    )
}

/// Four rows with nulls.
fn table() -> RecordBatch {
    let lists = Arc::new(lists(&[Some(&[1]), Some(&[]), None, Some(&[2, 42])]));
    let strings = Arc::new(StringArray::from(vec![Some("ab"), None, Some(""), Some("cde")]));
    let flags = Arc::new(BooleanArray::from(vec![Some(true), Some(false), None, Some(true)]));
    let (fields, children, _) =
        StructArray::try_from(vec![("text", strings.clone() as ArrayRef), ("flag", flags)])
            .unwrap()
            .into_parts();
    let structs =
        Arc::new(StructArray::new(fields, children, Some(vec![true, true, true, false].into())));
    let of = |values: ArrayRef| {
        Arc::new(DictionaryArray::new(
            Int8Array::from(vec![Some(3), None, Some(0), Some(3)]),
            values,
        )) as ArrayRef
    };
    let shorts = Arc::new(Int16Array::from(vec![Some(1), None, Some(3), Some(4)]));
    let columns =
        [shorts as ArrayRef, lists.clone(), structs.clone(), of(strings), of(lists), of(structs)];
    RecordBatch::try_from_iter(["a", "b", "c", "d", "e", "f"].into_iter().zip(columns)).unwrap()
}

fn stream_of(batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema())?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.into_inner()?)
}

fn read(stream: &[u8]) -> Result<DeviceTable> {
    DeviceTable::read_stream(&Arc::new(DeviceBuffer::from_slice(stream)?))
}

// BUF-18
fn a_serialised_batch_is_read_in_place() -> Result<()> {
    let batch = shorts(10);
    let message = Arc::new(DeviceBatch::serialize(&batch)?);
    let on_device = DeviceBatch::read(&message, &batch.schema())?;
    assert_eq!(
        (on_device.schema(), on_device.num_rows(), on_device.columns().len()),
        (batch.schema(), 10, 2)
    );
    assert!(on_device.columns()[1].buffer::<u8>(0)?.offset_in(&*message).is_some());
    assert_eq!(on_device.to_host()?, batch);

    // A stream is a schema, the batch's message, and eight bytes that end it.
    let (stream, bytes) = (stream_of(std::slice::from_ref(&batch))?, message.to_vec()?);
    assert!(stream[..stream.len() - 8].ends_with(&bytes));
    assert_fails(
        DeviceBatch::read(&message, &Arc::new(batch.schema().project(&[0])?)),
        "more than its schema",
    );
    assert_fails(DeviceBatch::serialize(&table()), "write it as a stream");
    Ok(())
}

#[track_caller]
fn check_table(on_device: &DeviceTable) -> Result<()> {
    let columns = on_device.batches()[0].columns();
    assert_eq!((on_device.schema(), on_device.num_rows(), columns.len()), (table().schema(), 4, 6));
    assert!(columns.iter().all(|it| it.kind() == MemoryKind::Device));
    assert_eq!(on_device.to_host()?, [table()]);
    assert_eq!(stream_of(&on_device.to_host()?)?, stream_of(&[table()])?);
    Ok(())
}

// BUF-19
fn a_stream_is_read_in_place() -> Result<()> {
    let stream = Arc::new(DeviceBuffer::from_slice(&stream_of(&[table()])?)?);
    let on_device = DeviceTable::read_stream(&stream)?;
    assert!(
        on_device.batches()[0].columns()[3].children()[0]
            .buffer::<u8>(1)?
            .offset_in(&*stream)
            .is_some()
    );
    assert_eq!(
        StreamReader::try_new(stream.reader(), None)?.collect::<Result<Vec<_>, _>>()?,
        [table()]
    );
    drop(stream);
    check_table(&on_device)
}

// BUF-20
fn a_table_is_made_of_device_columns() -> Result<()> {
    let (columns, schema) =
        (read(&stream_of(&[table()])?)?.batches()[0].columns().to_vec(), table().schema());
    let batch = [DeviceBatch::new(schema.clone(), &columns)?];
    check_table(&DeviceTable::new(schema.clone(), &batch)?)?;
    assert_fails(DeviceBatch::new(schema, &columns[1..]), "6 fields, and there are 5 columns");
    assert_fails(DeviceBatch::new(shorts(1).schema(), &columns[..2]), "must be Int16");
    assert_fails(DeviceTable::new(shorts(1).schema(), &batch), "the element type is");
    Ok(())
}

// BUF-22
fn arrays_and_batches_go_to_a_device_and_back() -> Result<()> {
    let array: ArrayRef = Arc::new(Int64Array::from(vec![0, 1, 2]));
    let batch = RecordBatch::try_from_iter([("col", array.clone())])?;
    for gpu in ironwarp::gpus()? {
        let (copy, batch_copy) = (
            gpu.scope(|| DeviceArray::from_host(&array))?,
            gpu.scope(|| DeviceBatch::from_host(&batch))?,
        );
        for column in [&copy, &batch_copy.columns()[0]] {
            assert_eq!(
                (column.kind(), column.gpu(), column.values::<Int64Type>()?.gpu()),
                (MemoryKind::Device, gpu, gpu)
            );
        }
        assert_eq!((&copy.to_host()?, batch_copy.to_host()?), (&array, batch.clone()));
    }
    Ok(())
}

// BUF-23
fn an_array_passes_through_the_c_interface() -> Result<()> {
    let lists = lists(&[Some(&[1]), Some(&[2, 42])]);
    let export = || DeviceArray::from_host(&lists)?.export();
    let ((mut array, _), (mut other, mut schema)) = (export()?, export()?);
    assert_eq!((array.device_type(), array.device_id(), array.length()), (2, 0, 2));
    // SAFETY: each is ours.
    unsafe {
        assert_fails(
            DeviceArray::import(&mut array, &DataType::Utf8),
            "does not have the structure of Utf8",
        );
        assert_eq!(&*DeviceArray::import(&mut array, lists.data_type())?.to_host()?, &lists);
        assert_fails(
            DeviceArray::import(&mut array, lists.data_type()),
            "Cannot import released ArrowArray",
        );
        assert_eq!(&*DeviceArray::import_with_schema(&mut other, &mut schema)?.to_host()?, &lists);
        assert_fails(
            DeviceArray::import_with_schema(&mut other, &mut schema),
            "Cannot import released ArrowSchema",
        );
    }
    Ok(())
}

// BUF-24
fn a_batch_passes_through_the_c_interface() -> Result<()> {
    let batch = shorts(10);
    let export = || DeviceBatch::from_host(&batch)?.export();
    let ((mut array, _), (mut other, mut schema)) = (export()?, export()?);
    assert_eq!((array.device_type(), array.device_id(), array.length()), (2, 0, 10));
    // SAFETY: each is ours.
    unsafe {
        assert_eq!(DeviceBatch::import(&mut array, &batch.schema())?.to_host()?, batch);
        assert_fails(
            DeviceBatch::import(&mut array, &batch.schema()),
            "Cannot import released ArrowArray",
        );
        let mut wrong = (&DataType::Int32).try_into()?;
        assert_fails(
            DeviceBatch::import_with_schema(&mut other, &mut wrong),
            "ArrowSchema describes non-struct type",
        );
        assert_eq!(DeviceBatch::import_with_schema(&mut other, &mut schema)?.to_host()?, batch);
        assert_fails(
            DeviceBatch::import_with_schema(&mut other, &mut schema),
            "Cannot import released ArrowSchema",
        );
    }
    Ok(())
}

// BUF-25, BUF-26, BUF-27
fn arrays_print_as_their_twins() -> Result<()> {
    for (chunks, len) in [(3, 10), (20, 100)] {
        let twins = Vec::from_iter(
            (0..chunks).map(|first| Int64Array::from_iter_values(first..first + len)),
        );
        let copies =
            twins.iter().map(|it| DeviceArray::from_host(it)).collect::<Result<Vec<_>>>()?;
        let pinned =
            DeviceArray::from_pinned::<Int64Type>(PinnedBuffer::from_slice(twins[0].values())?);
        assert_eq!(
            format!("{:?} {pinned:?} {copies:?}", copies[0]),
            format!("{0:?} {0:?} {twins:?}", twins[0])
        );
        assert_eq!((pinned.kind(), pinned.export()?.0.device_type()), (MemoryKind::Pinned, 3));
    }
    Ok(())
}

// BUF-28, BUF-29
fn batches_and_tables_print_as_their_twins() -> Result<()> {
    for batch in [shorts(10), shorts(100)] {
        assert_eq!(format!("{:?}", DeviceBatch::from_host(&batch)?), format!("{batch:?}"));
    }
    let stream = stream_of(&[table()])?;
    let twin = StreamReader::try_new(&stream[..], None)?.collect::<Result<Vec<_>, _>>()?;
    assert_eq!(format!("{:#?}", read(&stream)?), format!("{twin:#?}"));
    Ok(())
}

fn every_layout_survives_each_route() -> Result<()> {
    let texts = [Some("short"), None, Some("too long to be held in its own view"), Some("")];
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), Some(2), None, Some(4)]));
    let variants = UnionFields::try_new([5], [Field::new("number", DataType::Int32, true)])?;
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(NullArray::new(4)),
        Arc::new(BooleanArray::from(vec![Some(true), None, Some(false), Some(true)])),
        Arc::new(LargeStringArray::from_iter(texts)),
        Arc::new(StringViewArray::from_iter(texts)),
        Arc::new(Decimal128Array::from(vec![1, 2, 3, 1 << 90])),
        Arc::new(FixedSizeListArray::new(
            Arc::new(Field::new_list_field(DataType::Int32, true)),
            1,
            numbers.clone(),
            None,
        )),
        Arc::new(UnionArray::try_new(
            variants,
            vec![5; 4].into(),
            Some(vec![0, 1, 2, 3].into()),
            vec![numbers],
        )?),
        Arc::new(RunArray::<Int32Type>::from_iter(["a", "a", "b", "b"])),
    ];
    columns.extend_from_slice(table().columns());
    let whole = RecordBatch::try_from_iter(
        columns.into_iter().enumerate().map(|(i, it)| (i.to_string(), it)),
    )?;
    let batches = [whole.clone(), whole.slice(1, 2), whole.slice(4, 0)];
    for batch in &batches {
        let (mut array, mut schema) = DeviceBatch::from_host(batch)?.export()?;
        assert_eq!(
            // SAFETY: it is ours.
            &unsafe { DeviceBatch::import_with_schema(&mut array, &mut schema) }?.to_host()?,
            batch
        );
    }
    assert_eq!(read(&stream_of(&batches[..2])?)?.to_host()?, batches[..2]);
    Ok(())
}

fn kernels_use_columns_in_place() -> Result<()> {
    let column = DeviceArray::from_host(&Int16Array::from(vec![9, 1, 2, 3]).slice(1, 3))?;
    let halves = column.values::<Int16Type>()?.map(|it| f32::from(it) / 2.0)?;
    let (address, result) = (halves.as_ptr(), DeviceArray::from_buffer::<Float32Type>(halves));
    assert_eq!(result.values::<Float32Type>()?.as_ptr(), address);
    assert_eq!(&*result.to_host()?, &Float32Array::from(vec![0.5, 1.0, 1.5]));
    assert_fails(column.values::<UInt16Type>(), "the element type is Int16, and must be UInt16");
    Ok(())
}

fn a_damaged_stream_is_an_error() -> Result<()> {
    let stream = stream_of(&[table()])?;
    assert_fails(read(&stream[..stream.len() - 20]), "it ends within a message");
    assert_fails(read(&[]), "it is empty");
    // Some changes leave a valid stream. None may panic.
    let is_refused = |&at: &usize| {
        let mut damaged = stream.clone();
        damaged[at] ^= 0x84;
        read(&damaged).and_then(|it| it.to_host()).is_err()
    };
    assert!((0..stream.len()).filter(is_refused).count() > 500);
    Ok(())
}
